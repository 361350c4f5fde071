"""Ends and rejects edges."""

from datetime import datetime

from kith.browse import edges
from kith.curate.writing import writing
from kith.db.sql import Row, fetch_one
from kith.errors import Invalid, NotFound
from kith.ledger import corrections
from kith.ledger.book import Book
from kith.runtime import Caller, Runtime
from kith.schemas.erasures import Erased
from kith.schemas.records import Edge


def end_edge(rt: Runtime, caller: Caller, edge_id: str, at: datetime | None) -> Edge:
    """An edge that has ended by then is left as it is."""
    with writing(rt, caller) as book:
        edge, at = _find(book, edge_id), at or book.stamp
        if edge.valid_from and at <= edge.valid_from:
            raise Invalid(
                "ends_before_start",
                f"The edge starts at {edge.valid_from.isoformat()}. End it later, or delete it if it was never true.",
            )
        if not edge.valid_to or at < edge.valid_to:
            corrections.end(book, edge, at)
            edge = _find(book, edge_id)
        return edges.load(book.conn, book.scope_id, [edge.id])[edge.id]


def reject_edge(rt: Runtime, caller: Caller, edge_id: str) -> Erased:
    with writing(rt, caller) as book:
        corrections.reject(book, _find(book, edge_id))
    return Erased(edges=1)


def _find(book: Book, edge_id: str) -> Row:
    sql = "SELECT * FROM edges WHERE scope_id = :scope AND edge_id = :id AND recorded_to IS NULL"
    if not (edge := fetch_one(book.conn, sql, scope=book.scope_id, id=edge_id)):
        raise NotFound("unknown_edge", f"No edge has the id {edge_id[:100]!r}.")
    return edge
