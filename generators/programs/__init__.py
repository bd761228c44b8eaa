"""Programs to test flowlaw with."""
