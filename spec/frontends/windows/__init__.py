"""Event time, as Beam and Flink share it. All times here are in microseconds."""
