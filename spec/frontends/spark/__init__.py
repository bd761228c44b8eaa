"""The stand-in for PySpark's RDDs."""
