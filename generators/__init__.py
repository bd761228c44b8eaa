"""Making records, layouts and programs to test with."""
