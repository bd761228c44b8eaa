"""What a run gives, and when two runs agree."""
