"""Computes expressions on the columns of a table."""
