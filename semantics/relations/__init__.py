"""Runs relations on rows."""
