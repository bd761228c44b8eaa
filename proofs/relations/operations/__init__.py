"""The expressions of one row: operators, built-in functions and Python functions, as cells."""
