"""The stand-ins for the columns, functions and types of `pyspark.sql`."""
