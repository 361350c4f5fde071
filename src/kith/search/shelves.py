"""Memories and documents are ranked apart, so that many of one never crowd out the other."""

MEMORIES = 0
DOCUMENTS = 1
# Only vectors have this shelf: those of records' descriptions.
RECORDS = 2


def shelf_of(memory_kind: str) -> int:
    return DOCUMENTS if memory_kind == "section" else MEMORIES
