"""Rules that propose cheaper source for a program. Nothing here proves anything."""
