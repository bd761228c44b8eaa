"""Graphs of components joined by unordered streams."""
