"""Ends and rejects edges, settles conflicts, and takes those corrections back."""

from datetime import datetime

from kith.db.sql import fetch
from kith.ledger.writer import Ledger, Settlement, write
from kith.records import edges, records
from kith.runtime import Caller, Runtime
from kith.schemas.erasures import Erased
from kith.schemas.records import Edge, Record

_CURRENT_ROW = "SELECT id FROM edges WHERE scope_id = :scope AND edge_id = :id AND recorded_to IS NULL"


def end_edge(rt: Runtime, caller: Caller, edge_id: str, at: datetime | None) -> Edge:
    with write(rt, caller) as ledger:
        ledger.end_edge(edge_id, at)
        return ledger.reply(_edge(ledger, edge_id))


def reject_edge(rt: Runtime, caller: Caller, edge_id: str) -> Erased:
    with write(rt, caller) as ledger:
        ledger.reject_edge(edge_id)
        return ledger.reply(Erased(edges=1))


def restore_edge(rt: Runtime, caller: Caller, edge_id: str) -> Edge:
    with write(rt, caller) as ledger:
        ledger.restore_edge(edge_id)
        return ledger.reply(_edge(ledger, edge_id))


def settle_conflict(rt: Runtime, caller: Caller, conflict_id: str, how: Settlement) -> Record:
    """Gives the record that the conflict is about."""
    with write(rt, caller) as ledger:
        record_id = ledger.settle_conflict(conflict_id, how)
        return ledger.reply(records.load(ledger.conn, ledger.scope_id, [record_id])[record_id])


def _edge(ledger: Ledger, edge_id: str) -> Edge:
    (row,) = fetch(ledger.conn, _CURRENT_ROW, scope=ledger.scope_id, id=edge_id)
    return edges.load(ledger.conn, ledger.scope_id, [row.id])[row.id]
