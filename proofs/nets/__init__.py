"""Proofs and searches over place/transition nets."""
