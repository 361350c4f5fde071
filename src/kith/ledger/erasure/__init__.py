"""Erases sources, memories and records, and rebuilds history as if they had never come."""
