"""Real Python objects: their source, what they capture, and how their files are loaded."""
