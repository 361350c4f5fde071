"""One question to records, memories, documents and graph."""
