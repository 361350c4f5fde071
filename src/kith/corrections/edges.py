"""Ends and rejects edges."""

from datetime import datetime

from kith.db.sql import Row, fetch_one
from kith.errors import Invalid, NotFound
from kith.ledger import corrections
from kith.ledger.transaction import Transaction
from kith.ledger.write import writing
from kith.records import edges
from kith.runtime import Caller, Runtime
from kith.schemas.erasures import Erased
from kith.schemas.records import Edge


def end_edge(rt: Runtime, caller: Caller, edge_id: str, at: datetime | None) -> Edge:
    """An edge that has ended by then is left as it is."""
    with writing(rt, caller) as tx:
        edge, at = _find(tx, edge_id), at or tx.stamp
        if edge.valid_from and at <= edge.valid_from:
            raise Invalid(
                "ends_before_start",
                f"The edge starts at {edge.valid_from.isoformat()}. End it later, or delete it if it was never true.",
            )
        if not edge.valid_to or at < edge.valid_to:
            corrections.end(tx, edge, at)
            edge = _find(tx, edge_id)
        return edges.load(tx.conn, tx.scope_id, [edge.id])[edge.id]


def reject_edge(rt: Runtime, caller: Caller, edge_id: str) -> Erased:
    with writing(rt, caller) as tx:
        corrections.reject(tx, _find(tx, edge_id))
    return Erased(edges=1)


def _find(tx: Transaction, edge_id: str) -> Row:
    sql = "SELECT * FROM edges WHERE scope_id = :scope AND edge_id = :id AND recorded_to IS NULL"
    if not (edge := fetch_one(tx.conn, sql, scope=tx.scope_id, id=edge_id)):
        raise NotFound("unknown_edge", f"No edge has the id {edge_id[:100]!r}.")
    return edge
