"""Questions about other ways to run a program."""
