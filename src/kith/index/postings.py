"""Reading whole posting lists as arrays. Long ones are kept, and then only what is new in them is read."""

import threading
from collections import OrderedDict
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from kith.db.sql import fetch

Postings = NDArray[np.void]

_SENT = np.dtype([("id", ">i8"), ("frequency", ">i2"), ("length", ">i2")])
_HELD = _SENT.newbyteorder("=")
_NONE: Postings = np.empty(0, _HELD)
# Twelve bytes each. A short list is read in no time, and is the kind that a name or a secret makes.
_MOST_KEPT = 4_000_000
_SHORTEST_KEPT = 100

_AFTER = """
    SELECT asked.term, (
        SELECT string_agg(int8send(memory_id) || int2send(frequency) || int2send(length), '') FROM postings
        WHERE scope_id = :scope AND shelf = :shelf AND term = asked.term AND memory_id > asked.after) AS packed
    FROM unnest(CAST(:terms AS text[]), CAST(:afters AS bigint[])) AS asked (term, after)
"""


class PostingLists:
    """Ids rise in commit order, so a kept list plus its tail is whole exactly when it has the term's count."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[int, int, str], Postings] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def read(
        self, conn: Connection, scope_id: int, shelf: int, counts: Mapping[str, int]
    ) -> dict[str, Postings]:
        """`counts` has each term's number of postings, from the connection's own snapshot."""
        with self._lock:
            lists = {term: self._kept.get((scope_id, shelf, term), _NONE) for term in counts}
        lists = _extended(conn, scope_id, shelf, lists)
        if stale := [term for term, count in counts.items() if len(lists[term]) != count]:
            lists |= _extended(conn, scope_id, shelf, dict.fromkeys(stale, _NONE))
        with self._lock:
            for term, postings in lists.items():
                self._size -= len(self._kept.pop((scope_id, shelf, term), _NONE))
                if len(postings) >= _SHORTEST_KEPT:
                    self._kept[scope_id, shelf, term] = postings
                    self._size += len(postings)
            while self._size > _MOST_KEPT:
                self._size -= len(self._kept.popitem(last=False)[1])
        return lists


def _extended(conn: Connection, scope_id: int, shelf: int, lists: dict[str, Postings]) -> dict[str, Postings]:
    afters = [int(postings["id"][-1]) if len(postings) else 0 for postings in lists.values()]
    for row in fetch(conn, _AFTER, scope=scope_id, shelf=shelf, terms=list(lists), afters=afters):
        if row.packed:
            tail = np.frombuffer(row.packed, _SENT).astype(_HELD)
            lists[row.term] = np.concatenate([lists[row.term], tail[np.argsort(tail["id"], kind="stable")]])
    return lists
