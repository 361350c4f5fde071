"""One scope's write transaction: its lock, its stamp, its numbers and the rows that it has staged."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Connection

from kith.db.registries import Registries, org_row
from kith.db.sql import execute, fetch_one, insert_all, update
from kith.domain.ids import new_id
from kith.domain.registry import Registry
from kith.precedence import give_way
from kith.queue.steps import NewStep

# A transaction takes this many numbers at once. That is far more rows than any of them writes.
_NUMBERS = 2**26
_ROWS_AHEAD = 600
# A row is one line of an export, and a restore takes only lines of a bounded size.
_CHANGES_A_ROW = 10_000
_ENDINGS = ("deleted", "merged")

# The update takes FOR NO KEY UPDATE, which foreign keys do not wait for. The clock is read after the lock.
_LOCK = f"""
    UPDATE scopes SET last_number = last_number + {_NUMBERS},
        stamped_at = greatest(clock_timestamp(), stamped_at + interval '1 microsecond')
    WHERE {{where}}
    RETURNING id, org_id, last_number, stamped_at,
        greatest(registry_version, (SELECT o.registry_version FROM orgs o WHERE o.id = org_id)) AS version, has_text
"""


class Slot(NamedTuple):
    """The assertions that are folded together. It has an object only for a many-valued relation."""

    subject: str
    predicate: str
    is_edge: bool
    object: str | None = None


@dataclass
class Transaction:
    conn: Connection
    org_id: int
    scope_id: int
    registry: Registry
    registry_version: int
    stamp: datetime
    _number: int
    # Whether the scope has ever held text, which new names would have to be looked for in.
    has_text: bool
    touched: set[Slot] = field(default_factory=set)
    # Stubs that may have lost the last thing that referred to them.
    loose: set[str] = field(default_factory=set)
    # Records whose name or properties changed.
    described: set[str] = field(default_factory=set)
    _rows: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    _staged: dict[tuple[str, Any], dict[str, Any]] = field(default_factory=dict)
    _edits: dict[str, dict[Any, dict[str, Any]]] = field(default_factory=lambda: defaultdict(dict))
    _changes: list[tuple[str, str, str]] = field(default_factory=list)
    # Whether each thing was last announced as gone.
    _announced: dict[tuple[str, str], bool] = field(default_factory=dict)
    _ticks: int = 0

    def number(self) -> int:
        """Numbers rise through a scope's life, in commit order."""
        self._number += 1
        return self._number

    def tick(self) -> datetime:
        """The time of one undated save. Within a batch, a later item is later."""
        self._ticks += 1
        return self.stamp + timedelta(microseconds=self._ticks - 1)

    def add(self, table: str, /, **row: Any) -> dict[str, Any]:
        """Stages a new row. All rows of a table must name the same columns."""
        give_way()
        row["scope_id"] = self.scope_id
        self._rows[table].append(row)
        self._staged[table, row.get("id")] = row
        return row

    def edit(self, table: str, row_id: int | str, /, **columns: Any) -> None:
        """Stages a change to a row, which may itself be staged."""
        row = self._staged.get((table, row_id)) or self._edits[table].setdefault(row_id, {"id": row_id})
        row.update(columns)

    def changed(self, kind: str, target_id: str, action: str = "updated") -> None:
        """Adds to the change feed, once for each thing."""
        if self._announced.get((kind, target_id)) != (action in _ENDINGS):
            self._announced[kind, target_id] = action in _ENDINGS
            self._changes.append((kind, target_id, action))

    def embed_again(self, record_ids: Collection[str] = (), source_id: int | None = None) -> None:
        """Stages a job of its own for the vectors of these records' descriptions, or of a source's text."""
        self.add_step(
            NewStep(
                job_id=new_id("job"),
                queue="embed",
                source_id=source_id,
                text_source_id=source_id,
                work=record_ids,
                due_at=self.stamp,
            )
        )

    def add_step(self, step: NewStep) -> None:
        self.add("job_steps", **step.as_row(self.org_id, self.scope_id))

    def flush(self) -> None:
        for start in range(0, len(self._changes), _CHANGES_A_ROW):
            entries = self._changes[start : start + _CHANGES_A_ROW]
            self.add("changes", id=self.number(), entries=entries, recorded_at=self.stamp)
        self._changes = []
        self._take_staged()()

    @contextmanager
    def writing_ahead(self) -> Iterator[Callable[[], None]]:
        """Gives a function to call between items. It has Postgres insert the rows staged so far while
        this thread goes on to stage more. Nothing else may use the connection inside the block."""
        sent: list[Future[None]] = []
        with ThreadPoolExecutor(1) as writer:

            def send() -> None:
                if sum(map(len, self._rows.values())) >= _ROWS_AHEAD:
                    sent.append(writer.submit(self._take_staged()))
                    # Lets the writer start now, and not at the interpreter's next switch.
                    time.sleep(0)

            yield send
        for one in sent:
            one.result()

    def _take_staged(self) -> Callable[[], None]:
        rows, edits = self._rows, self._edits
        self._rows, self._edits, self._staged = defaultdict(list), defaultdict(dict), {}
        return partial(_write, self.conn, self.scope_id, rows, edits)

    def is_new(self, number: int) -> bool:
        """Whether this transaction handed the number out."""
        return number // _NUMBERS == self._number // _NUMBERS

    def slot(self, subject: str, predicate: str, is_edge: bool, target: str | None) -> Slot:
        relation = self.registry.relation_types.get(predicate) if is_edge else None
        if not is_edge or target is None or (relation and relation.single_valued):
            return Slot(subject, predicate, is_edge)
        if relation and relation.symmetric and target < subject:
            return Slot(target, predicate, True, subject)
        return Slot(subject, predicate, True, target)

    def touch(self, subject: str, predicate: str, is_edge: bool, target: str | None) -> None:
        self.touched.add(self.slot(subject, predicate, is_edge, target))


def _write(
    conn: Connection,
    scope_id: int,
    rows: dict[str, list[dict[str, Any]]],
    edits: dict[str, dict[Any, dict[str, Any]]],
) -> None:
    for table, edited in edits.items():
        by_columns: dict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
        for row in edited.values():
            by_columns[tuple(sorted(row))].append(dict(sorted(row.items())))
        for alike in by_columns.values():
            update(conn, table, scope_id, alike)
    insert_all(conn, rows)


def open_named(conn: Connection, registries: Registries, org_id: int, scope: str) -> Transaction:
    """Locks the scope for the rest of the transaction, and makes it if this is its first write."""
    while not (tx := _open(conn, registries, "org_id = :org AND name = :name", org=org_id, name=scope)):
        org_row(conn, org_id, "id", lock="FOR KEY SHARE")
        sql = "INSERT INTO scopes (org_id, name) VALUES (:org, :name) ON CONFLICT DO NOTHING"
        execute(conn, sql, org=org_id, name=scope)
    return tx


def open_existing(conn: Connection, registries: Registries, scope_id: int) -> Transaction | None:
    return _open(conn, registries, "id = :scope AND org_id IS NOT NULL", scope=scope_id)


def _open(conn: Connection, registries: Registries, where: str, **params: Any) -> Transaction | None:
    row = fetch_one(conn, _LOCK.format(where=where), **params)
    if row is None:
        return None
    registry = registries.get(conn, row.org_id, row.version)
    return Transaction(
        conn,
        row.org_id,
        row.id,
        registry,
        row.version,
        row.stamped_at,
        row.last_number - _NUMBERS,
        row.has_text,
    )
