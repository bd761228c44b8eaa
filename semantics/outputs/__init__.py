"""What a script prints, saves and writes, in the form in which it is judged."""
