"""Turns saved text into stored claims, with patterns or with a language model."""
