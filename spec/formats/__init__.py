"""CSV, JSON, text and Parquet files, read and written as Spark does."""
