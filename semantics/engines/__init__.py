"""Runs a plan on real Spark, Beam, Dask and Flink."""

from flowlaw.semantics.engines.registry import NAMES, name_of, started

__all__ = ["NAMES", "name_of", "started"]
