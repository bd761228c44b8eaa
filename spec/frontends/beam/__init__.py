"""Reads Beam's pipelines into plans."""
