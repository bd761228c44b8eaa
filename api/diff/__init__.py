"""Finds the jobs that a change touches, and compares each with its earlier self."""
