"""What a job expects of the place where it runs: arguments, variables, packages and a clock."""
