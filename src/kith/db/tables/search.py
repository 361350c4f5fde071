"""The keyword and vector indexes. All of it can be rebuilt from the other tables."""
