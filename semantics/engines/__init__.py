"""Runs a plan on real Spark, Beam, Dask and Flink."""
