"""Tells from the source alone that a change is only one of names, imports, logging or spelling."""
