"""The stand-in for Dask's bags."""
