"""The stand-in for `pyspark.sql`."""
