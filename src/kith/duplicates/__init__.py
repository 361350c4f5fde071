"""Suggests records to merge."""
