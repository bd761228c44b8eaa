"""The rules for DataFrames. Each makes an edit that Spark's own optimiser cannot."""
