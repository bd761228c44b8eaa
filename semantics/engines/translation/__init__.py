"""Runs a plan as passes over partitions, on an engine that it was not written for."""
