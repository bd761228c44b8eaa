"""Answers any `Question`: by examples, a proof and a search."""
