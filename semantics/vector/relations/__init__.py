"""Runs typed relations on columns."""
