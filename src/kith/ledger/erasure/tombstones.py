"""Digests of erased records' keys, so that work on earlier text does not make those records again."""

from collections.abc import Iterable

from kith.db.sql import fetch, insert
from kith.domain.identity.keys import Key
from kith.domain.ids import digest
from kith.ledger.transaction import Transaction


def add(tx: Transaction, keys: Iterable[Key]) -> None:
    rows = [{"scope_id": tx.scope_id, "mark": mark, "number": tx.next_id()} for mark in set(map(_mark, keys))]
    insert(tx.conn, "tombstones", rows, "ON CONFLICT (scope_id, mark) DO UPDATE SET number = excluded.number")


def find(tx: Transaction, keys: Iterable[Key]) -> dict[tuple[str, str], int]:
    """For each erased key, the number below which a source came before the erasure."""
    marks = {key: _mark(key) for key in keys}
    sql = "SELECT mark, number FROM tombstones WHERE scope_id = :scope AND mark = ANY(CAST(:marks AS text[]))"
    numbers = dict(fetch(tx.conn, sql, scope=tx.scope_id, marks=list(marks.values())) if marks else ())
    return {key[:2]: numbers[mark] for key, mark in marks.items() if mark in numbers}


def _mark(key: Key) -> str:
    return digest(key.kind, key.key)
