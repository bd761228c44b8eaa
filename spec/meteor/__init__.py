"""Meteor scripts, compiled to Python functions of RDDs."""
