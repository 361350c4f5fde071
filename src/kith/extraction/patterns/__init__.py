"""The built-in extractor, which needs no model and sees no database."""
