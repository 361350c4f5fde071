"""Checks a model's proposals against the text and the registry. It sees no database."""
