"""What a collective operator runs on: placements of tasks, and windows."""
