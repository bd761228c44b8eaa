"""From terms to solvers."""
