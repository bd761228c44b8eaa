"""Typed relations and their expressions: what DataFrames and SQL both come to."""
