"""What a program's arguments range over, and the files that give samples of it."""
