"""A run of a whole script, and what it prints and writes."""
