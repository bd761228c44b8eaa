"""Proofs about data-flow nets: their markings, and the unfolding of their loops."""
