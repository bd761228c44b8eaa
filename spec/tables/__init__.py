"""Files of records: delimited text, JSON and Parquet."""
