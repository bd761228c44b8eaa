"""A run of a function in one layout."""
