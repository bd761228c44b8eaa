"""A job's steps as a run shows them, and edits to them."""
