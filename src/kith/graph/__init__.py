"""Walks along edges: traversal, shortest paths, neighbours and the graph's shape."""
