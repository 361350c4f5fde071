"""Orgs, keys, scopes and what an org configures."""
