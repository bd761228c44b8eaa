"""Examples to test programs on, and how they shrink."""
