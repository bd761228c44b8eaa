"""What a program is: plans, terms, types, and each engine's rules."""
