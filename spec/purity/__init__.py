"""Which functions give the same result for the same arguments, do nothing else, and of what type."""
