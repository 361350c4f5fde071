"""Use cases that read records, edges and documents."""
