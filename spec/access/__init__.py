"""Which fields of its records a step reads, writes and copies."""
