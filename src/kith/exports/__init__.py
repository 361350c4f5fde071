"""Exports an org or a scope, and restores it."""
