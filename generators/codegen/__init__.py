"""A traced plan as PySpark source."""
