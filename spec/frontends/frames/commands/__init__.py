"""Statements that define views, functions and variables, or that ask about the session."""
