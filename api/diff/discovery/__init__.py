"""Finds the jobs of a repository from its source, and runs none of it."""
