"""Text to claims, with no database."""
