"""Use cases that store saves and documents."""
