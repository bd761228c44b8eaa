"""Induction over loops that carry a workset."""
