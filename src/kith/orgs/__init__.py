"""Orgs, and what each has: keys, scopes, a registry and its usage."""
