"""Loads a job, and finds what to call it with."""
