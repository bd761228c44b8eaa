"""Filters, joins, groupings and windows on whole tables."""
