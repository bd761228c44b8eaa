"""A program as the user wrote it, ready to be called on stand-ins."""
