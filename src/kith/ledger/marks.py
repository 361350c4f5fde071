"""What a caller sets on a memory by hand: that it is pinned, or retired.

A mark is stored as the times at which it was switched, so that a read with knownAt can tell how it stood.
"""

from collections.abc import Collection

from kith.errors import NotFound
from kith.ledger.transaction import BY_IDS, OF_SOURCES, Transaction

_CURRENT = """
    SELECT id, source_id, passage_id FROM memories m WHERE scope_id = :scope AND public_id = :id
        AND (SELECT withdrawn_at IS NULL FROM sources WHERE scope_id = :scope AND id = m.source_id)
"""


def is_on(toggles: str) -> str:
    """SQL for whether the mark with this column of toggles is set now."""
    return f"coalesce(mod(cardinality({toggles}), 2) = 1, false)"


def mark(tx: Transaction, memory_id: str, *, pinned: bool | None, retired: bool | None) -> int:
    """Gives the memory's internal id. None leaves a mark as it is."""
    if not (memory := tx.fetch_one(_CURRENT, id=memory_id)):
        raise NotFound("unknown_memory", f"No current memory has the id {memory_id[:100]!r}.")
    changed = 0
    if pinned is not None:
        changed += _toggle(tx, "pin_toggles", BY_IDS, [memory.id], on=pinned)
    if pinned:
        tx.update("sources", memory.source_id, has_pins=True)
    if retired:
        changed += _toggle(tx, "retirement_toggles", BY_IDS, [memory.id], on=True)
    elif retired is not None:
        changed += _restore(tx, memory.source_id, memory.id, memory.passage_id)
    if changed:
        tx.announce("memory", memory_id)
    return int(memory.id)


def pin_passages(tx: Transaction, source_ids: Collection[int], *, pinned: bool) -> None:
    if source_ids:
        _toggle(tx, "pin_toggles", f"{OF_SOURCES} AND kind = 'passage'", source_ids, on=pinned)


def _restore(tx: Transaction, source_id: int, memory_id: int, passage_id: int | None) -> int:
    """A passage comes back with its facts. A fact comes back alone: its passage's mark moves to the others."""
    sql = "SELECT id FROM memories WHERE scope_id = :scope AND source_id = :source AND passage_id = :passage"
    rows = tx.fetch(sql, source=source_id, passage=passage_id or memory_id)
    facts, column = {row.id for row in rows}, "retirement_toggles"
    if passage_id is None:
        return _toggle(tx, column, BY_IDS, {memory_id, *facts}, on=False)
    if changed := _toggle(tx, column, BY_IDS, [passage_id], on=False):
        _toggle(tx, column, BY_IDS, facts - {memory_id}, on=True)
    return changed + _toggle(tx, column, BY_IDS, [memory_id], on=False)


def _toggle(tx: Transaction, column: str, where: str, ids: Collection[int], *, on: bool) -> int:
    sql = f"""UPDATE memories SET {column} = array_append({column}, CAST(:now AS timestamptz))
        WHERE {where} AND {is_on(column)} <> :on"""
    return tx.execute(sql, now=tx.now, ids=list(ids), on=on)
