"""How records and functions reach their partitions."""
