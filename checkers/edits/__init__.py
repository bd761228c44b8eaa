"""Questions about a changed copy of a program."""
