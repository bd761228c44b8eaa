"""Turns Python functions into column expressions, and RDD plans into SQL and DataFrame source."""
