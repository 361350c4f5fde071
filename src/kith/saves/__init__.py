"""Accepts saves and documents."""
