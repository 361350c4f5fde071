"""Memories and documents are ranked apart, so that many of one never crowd out the other."""

MEMORIES = 0
DOCUMENTS = 1


def shelf_of(memory_kind: str) -> int:
    return DOCUMENTS if memory_kind == "section" else MEMORIES
