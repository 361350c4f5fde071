"""The keyword, vector, mention and period indexes."""
