"""Spark's functions: for each, its rule for types and its code on values."""
