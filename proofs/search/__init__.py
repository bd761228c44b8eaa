"""The bounded search for counterexamples."""
