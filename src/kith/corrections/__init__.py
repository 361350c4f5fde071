"""Ends and rejects edges, merges records, and erases."""
