"""What the text of a job shows, before it is run."""
