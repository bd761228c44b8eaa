"""The vectorized executor. It shares no operator code with the reference semantics."""
