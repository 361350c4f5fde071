"""Reads and filters records, with their edges, memories, documents and history."""
