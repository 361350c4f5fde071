"""Ends and rejects edges."""

from datetime import datetime

from kith.db.sql import fetch
from kith.ledger.writer import write
from kith.records import edges
from kith.runtime import Caller, Runtime
from kith.schemas.erasures import Erased
from kith.schemas.records import Edge

_CURRENT_ROW = "SELECT id FROM edges WHERE scope_id = :scope AND edge_id = :id AND recorded_to IS NULL"


def end_edge(rt: Runtime, caller: Caller, edge_id: str, at: datetime | None) -> Edge:
    with write(rt, caller) as ledger:
        ledger.end_edge(edge_id, at or ledger.now)
        ledger.apply()
        (row,) = fetch(ledger.conn, _CURRENT_ROW, scope=ledger.scope_id, id=edge_id)
        return ledger.reply(edges.load(ledger.conn, ledger.scope_id, [row.id])[row.id])


def reject_edge(rt: Runtime, caller: Caller, edge_id: str) -> Erased:
    with write(rt, caller) as ledger:
        ledger.reject_edge(edge_id)
        return ledger.reply(Erased(edges=1))
