"""Proofs about relations, which become terms with three-valued logic."""
