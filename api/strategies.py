"""Hypothesis strategies for your own property tests."""

from flowlaw.generators.data.strategies import datasets, layouts, records

__all__ = ["datasets", "layouts", "records"]
