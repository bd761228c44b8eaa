"""Petri nets: the upper level of the model."""
