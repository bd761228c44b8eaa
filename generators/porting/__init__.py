"""What each step of a program becomes in another engine, word for word."""
