"""Physical plans: how each step of a plan gets its records, and the job graph that results."""
