"""What an import's row or a sync is known by once its record has been erased."""

from kith.domain.ids import digest

# A kind of key. An import gives a row the same externalId each night, which finds a row that has no other key.
ROW = "row"


def sync_mark(fate: str, external_id: str | None, stated_digest: str) -> str:
    """For a version of a sync that was the record's `own`, or from which something was `cut`."""
    return digest(fate, external_id, stated_digest)


def spoken_mark(text_digest: str | None) -> str:
    return digest("spoken", text_digest)
