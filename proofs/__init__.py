"""Reasoning about programs with Z3 and SymPy."""
