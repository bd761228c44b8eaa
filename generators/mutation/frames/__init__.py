"""Mutants of DataFrame and SQL jobs: edits of the user's source, at the places that a run shows."""
