"""Reading whole posting lists as arrays. Long ones are kept, and then only what is new in them is read."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from kith.caches import Cache
from kith.db.sql import fetch

Postings = NDArray[np.void]

_SENT = np.dtype([("id", ">i8"), ("frequency", ">i2"), ("length", ">i2")])
_HELD = _SENT.newbyteorder("=")
_NONE: Postings = np.empty(0, _HELD)
# A short list is quick to read, and its term may be a name or a secret, which should not stay in memory.
_SHORTEST_KEPT = 100

_AFTER = """
    SELECT asked.term, (
        SELECT string_agg(int8send(memory_id) || int2send(frequency) || int2send(length), '') FROM postings
        WHERE scope_id = :scope AND shelf = :shelf AND term = asked.term AND memory_id > asked.after) AS packed
    FROM unnest(CAST(:terms AS text[]), CAST(:afters AS bigint[])) AS asked (term, after)
"""


class PostingLists:
    """Ids rise in commit order, so a kept list plus its tail is whole exactly when it has the term's count."""

    def __init__(self, cache: Cache[tuple[int, int, str], Postings]) -> None:
        self._cache = cache

    def read(
        self, conn: Connection, scope_id: int, shelf: int, counts: Mapping[str, int]
    ) -> dict[str, Postings]:
        """`counts` has each term's number of postings, from the connection's own snapshot."""
        cached = {term: self._cache.get((scope_id, shelf, term)) for term in counts}
        lists = {term: _NONE if postings is None else postings for term, postings in cached.items()}
        lists = _extended(conn, scope_id, shelf, lists)
        if stale := [term for term, count in counts.items() if len(lists[term]) != count]:
            lists |= _extended(conn, scope_id, shelf, dict.fromkeys(stale, _NONE))
        for term, postings in lists.items():
            if len(postings) >= _SHORTEST_KEPT:
                self._cache.put((scope_id, shelf, term), postings)
            else:
                self._cache.discard((scope_id, shelf, term))
        return lists


def _extended(conn: Connection, scope_id: int, shelf: int, lists: dict[str, Postings]) -> dict[str, Postings]:
    afters = [int(postings["id"][-1]) if len(postings) else 0 for postings in lists.values()]
    for row in fetch(conn, _AFTER, scope=scope_id, shelf=shelf, terms=list(lists), afters=afters):
        if row.packed:
            tail = np.frombuffer(row.packed, _SENT).astype(_HELD)
            lists[row.term] = np.concatenate([lists[row.term], tail[np.argsort(tail["id"], kind="stable")]])
    return lists
