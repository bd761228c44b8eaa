"""Which functions are decided by their arguments and do nothing else, and what types they give."""
