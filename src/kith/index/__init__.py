"""The keyword, vector and mention indexes."""
