"""The standing memories that go into every context about a record."""

from kith.recall import texts
from kith.recall.search import RecallSearch
from kith.records.memories import pinned_ids
from kith.records.users import sole_user

_MOST = 100


def load(search: RecallSearch) -> list[texts.StoredText]:
    """Those of the record in `about`, or else of the scope's one user, newest first."""
    if not search.request.profile or not search.contents.has_pins:
        return []
    subject = search.subject or sole_user(search.reader)
    ids = pinned_ids(search.reader, subject, _MOST) if subject else []
    rows = texts.load(search, ids)
    return [rows[memory_id] for memory_id in ids]
