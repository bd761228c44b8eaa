"""What firing sequences do to a net."""
