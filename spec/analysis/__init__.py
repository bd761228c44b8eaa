"""The one analyzer: it gives names and types to what DataFrames and SQL ask for."""
