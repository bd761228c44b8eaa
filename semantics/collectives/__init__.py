"""Collective operators and windows, in terms of the monoid algebra."""
