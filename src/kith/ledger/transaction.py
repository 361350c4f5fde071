"""One scope's write transaction: its lock, its time, its ids and the rows that it has staged."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Connection

from kith.db.engine import usual_lock_timeout
from kith.db.registries import Registries, org_row
from kith.db.sql import Row, execute, fetch, fetch_as, fetch_one
from kith.db.staging import StagedRow, Staging
from kith.domain.ids import new_id
from kith.domain.registry import Registry
from kith.precedence import give_way
from kith.queue.steps import NewStep

T = TypeVar("T")

# Conditions that many statements share.
BY_IDS = "scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))"
OF_SOURCES = "scope_id = :scope AND source_id = ANY(CAST(:ids AS bigint[]))"
# The columns of `assertions` that `mark_dirty` takes, in its order.
SLOT_COLUMNS = "subject_id, predicate, is_edge, object_id"

# A transaction reserves this many ids at once. That is far more rows than any of them writes.
_ID_BLOCK = 2**26
_PIPELINED_ROWS = 600
_ROWS_BETWEEN_PAUSES = 16
# A row of the change feed is one line of an export, and a restore takes only lines of a bounded size.
_CHANGES_PER_ROW = 10_000
_REMOVALS = ("deleted", "merged")

# The update takes FOR NO KEY UPDATE, which foreign keys do not wait for. The clock is read after the lock.
_LOCK = f"""
    UPDATE scopes SET last_number = last_number + {_ID_BLOCK}, compare_at = least(compare_at, now()),
        stamped_at = greatest(clock_timestamp(), stamped_at + interval '1 microsecond')
    WHERE {{where}}
    RETURNING id, org_id, last_number, stamped_at,
        greatest(registry_version, (SELECT o.registry_version FROM orgs o WHERE o.id = org_id)) AS version, has_text
        {{also}}
"""
_LIVE_SCOPE = "id = :scope AND org_id IS NOT NULL"
# The locking statement itself sets the timeout and then resets it, which saves two statements.
_SHORT_WAIT = "(SELECT set_config('lock_timeout', :timeout, true)) IS NOT NULL"
_USUAL_WAIT = ", set_config('lock_timeout', :usual, true)"


class Slot(NamedTuple):
    """The assertions that are folded together. It has an object only for a many-valued relation."""

    subject: str
    predicate: str
    is_edge: bool
    object: str | None = None


@dataclass(kw_only=True)
class Transaction:
    _conn: Connection
    org_id: int
    scope_id: int
    registry: Registry
    registry_version: int
    # When everything in it counts as recorded. It is later than that of the scope's last write.
    now: datetime
    last_id: int
    # Whether the scope has ever held text, in which new names would have to be looked for.
    has_text: bool
    # Whether any of its records has ever been archived. None while that is not known.
    has_archived: bool | None = None
    # The slots that must be folded again, each with the valid time from which it has changed, if that is known.
    dirty_slots: dict[Slot, datetime | None] = field(default_factory=dict)
    # Stubs that may have lost the last thing that referred to them.
    maybe_unused: set[str] = field(default_factory=set)
    # Records whose name, keys or properties have changed.
    changed_records: set[str] = field(default_factory=set)
    # The queues to wake after the commit.
    queues: set[str] = field(default_factory=set)
    # What has yet to be sent to Postgres.
    staged: Staging = field(init=False)
    # By table and id, the inserted rows that are still staged, and all that came since `forget_new`.
    _unsent: dict[str, dict[Any, StagedRow]] = field(default_factory=lambda: defaultdict(dict))
    _new: dict[str, dict[Any, StagedRow]] = field(default_factory=lambda: defaultdict(dict))
    _unsent_rows: int = 0
    # The entries for the change feed, each a kind, an id and an action.
    _changes: list[tuple[str, str, str]] = field(default_factory=list)
    # Whether each thing was last announced as gone.
    _announced: dict[tuple[str, str], bool] = field(default_factory=dict)
    _times_given: int = 0
    # The writes that `pipelined` has handed to its thread.
    _sending: deque[Future[None]] = field(default_factory=deque)

    def __post_init__(self) -> None:
        self.staged = Staging(self.scope_id)

    @property
    def conn(self) -> Connection:
        """Waits for the rows that `pipelined` is sending, because two threads cannot share a connection."""
        self._await_sending()
        return self._conn

    def fetch(self, sql: str, /, **params: Any) -> Sequence[Row]:
        """This and the next three are the functions of `db.sql`, with `:scope` filled in."""
        return fetch(self.conn, sql, scope=self.scope_id, **params)

    def fetch_one(self, sql: str, /, **params: Any) -> Row | None:
        return fetch_one(self.conn, sql, scope=self.scope_id, **params)

    def fetch_as(self, row_type: Callable[..., T], sql: str, /, **params: Any) -> list[T]:
        return fetch_as(row_type, self.conn, sql, scope=self.scope_id, **params)

    def execute(self, sql: str, /, **params: Any) -> int:
        return execute(self.conn, sql, scope=self.scope_id, **params)

    def delete_stored(self, table: str, ids: Collection[int]) -> None:
        """Unlike `insert` and `update`, it runs at once."""
        if ids:
            self.execute(f"DELETE FROM {table} WHERE {BY_IDS}", ids=list(ids))

    def next_id(self) -> int:
        """Ids rise through a scope's life, in commit order."""
        self.last_id += 1
        return self.last_id

    def is_new(self, row_id: int) -> bool:
        """Whether this transaction handed the id out."""
        return row_id // _ID_BLOCK == self.last_id // _ID_BLOCK

    def next_time(self) -> datetime:
        """The time of one undated save. Within a batch, a later item is later."""
        self._times_given += 1
        return self.now + timedelta(microseconds=self._times_given - 1)

    def insert(self, table: str, row: StagedRow) -> StagedRow:
        """Stages a new row. All rows of a table must name the same columns."""
        if self._unsent_rows % _ROWS_BETWEEN_PAUSES == 0:
            # Bulk work pauses here while other orgs' requests are under way.
            give_way()
        self._unsent_rows += 1
        row["scope_id"] = self.scope_id
        self.staged.inserts[table].append(row)
        if "id" in row:
            self._unsent[table][row["id"]] = self._new[table][row["id"]] = row
        return row

    def update(self, table: str, row_id: int | str, /, **columns: Any) -> None:
        """Stages a change to a row, which may itself be staged."""
        if row := self._unsent[table].get(row_id):
            row.update(columns)
            return
        self.staged.updates[table].setdefault(row_id, {}).update(columns)
        if row := self._new[table].get(row_id):
            # A copy, because another thread may be sending the row.
            self._new[table][row_id] = row | columns

    def new_rows(self, table: str) -> Mapping[Any, StagedRow]:
        """By id, the rows that were inserted since `forget_new`, as they stand now. Nobody need read them back."""
        return self._new[table]

    def forget_new(self) -> None:
        """Call it where SQL may change the new rows, or make others that refer to them."""
        self._new.clear()

    def announce(self, kind: str, target_id: str, action: str = "updated") -> None:
        """Adds to the change feed, unless this transaction has already said that the thing is there, or is gone."""
        is_gone = action in _REMOVALS
        if self._announced.get((kind, target_id)) != is_gone:
            self._announced[kind, target_id] = is_gone
            self._changes.append((kind, target_id, action))

    def record_changed(self, record_id: str) -> None:
        self.announce("record", record_id)
        self.changed_records.add(record_id)

    def enqueue(self, step: NewStep) -> None:
        self.insert("job_steps", step.as_row(self.org_id, self.scope_id))
        self.queues.add(step.queue)

    def embed_again(self, record_ids: Collection[str] = (), source_id: int | None = None) -> None:
        """Queues a job for the vectors of these records' descriptions, or of a source's text."""
        self.enqueue(
            NewStep(
                job_id=new_id("job"),
                queue="embed",
                source_id=source_id,
                text_source_id=source_id,
                work=record_ids,
                due_at=self.now,
            )
        )

    def is_single_valued(self, relation_type: str) -> bool:
        relation = self.registry.relation_types.get(relation_type)
        return bool(relation and relation.single_valued)

    def slot(self, subject: str, predicate: str, is_edge: bool, target: str | None) -> Slot:
        relation = self.registry.relation_types.get(predicate) if is_edge else None
        if not is_edge or target is None or (relation and relation.single_valued):
            return Slot(subject, predicate, is_edge)
        if relation and relation.symmetric and target < subject:
            return Slot(target, predicate, True, subject)
        return Slot(subject, predicate, True, target)

    def mark_dirty(
        self, subject: str, predicate: str, is_edge: bool, target: str | None, since: datetime | None = None
    ) -> None:
        """`since` is the valid time from which the slot has changed. Without it, all of it is folded."""
        slot = self.slot(subject, predicate, is_edge, target)
        before = self.dirty_slots.get(slot, since)
        self.dirty_slots[slot] = min(since, before) if since and before else None

    def assertions_changed(self, rows: Iterable[Row]) -> None:
        """For assertions that were deleted, dismissed or given another end. The rows need the `SLOT_COLUMNS`."""
        for row in rows:
            self.mark_dirty(row.subject_id, row.predicate, row.is_edge, row.object_id)
            self.maybe_unused.update(filter(None, (row.subject_id, row.object_id)))

    def flush(self) -> None:
        """Sends the staged rows to Postgres."""
        for start in range(0, len(self._changes), _CHANGES_PER_ROW):
            entries = self._changes[start : start + _CHANGES_PER_ROW]
            self.insert("changes", {"id": self.next_id(), "entries": entries, "recorded_at": self.now})
        self._changes = []
        self._take_staged().send(self.conn)

    def flush_for(self, *tables: str) -> None:
        """Call it before reading these tables. It sends the staged rows only if some are theirs."""
        if any(self.staged.inserts.get(table) or self.staged.updates.get(table) for table in tables):
            self.flush()

    @contextmanager
    def pipelined(self) -> Iterator[Callable[[], None]]:
        """Gives a function to call between items, which has another thread send the rows staged so far.

        Inside the block, use no connection that was taken from `conn` before that function's last call.
        """
        with ThreadPoolExecutor(1) as writer:

            def send() -> None:
                if self._unsent_rows >= _PIPELINED_ROWS:
                    self._sending.append(writer.submit(self._take_staged().send, self._conn))
                    # Lets the writer start now, and not at the interpreter's next switch.
                    time.sleep(0)

            yield send
        self._await_sending()

    def _await_sending(self) -> None:
        while self._sending:
            self._sending.popleft().result()

    def _take_staged(self) -> Staging:
        taken, self.staged, self._unsent_rows = self.staged, Staging(self.scope_id), 0
        self._unsent.clear()
        return taken


def lock_or_create_scope(conn: Connection, registries: Registries, org_id: int, name: str) -> Transaction:
    """Locks the scope for the rest of the transaction, and makes it if this is its first write."""
    while not (tx := _lock(conn, registries, "org_id = :org AND name = :name", org=org_id, name=name)):
        org_row(conn, org_id, "id", lock="FOR KEY SHARE")
        sql = "INSERT INTO scopes (org_id, name) VALUES (:org, :name) ON CONFLICT DO NOTHING"
        execute(conn, sql, org=org_id, name=name)
    return tx


def lock_scope(conn: Connection, registries: Registries, scope_id: int) -> Transaction | None:
    """Gives None for a deleted scope, which has lost its org while its rows are being purged."""
    return _lock(conn, registries, _LIVE_SCOPE, scope=scope_id)


def lock_scope_within(
    conn: Connection, registries: Registries, scope_id: int, seconds: float
) -> Transaction | None:
    """Like `lock_scope`, but it fails if the lock is not free in time."""
    where = f"{_LIVE_SCOPE} AND {_SHORT_WAIT}"
    waits = {"timeout": f"{seconds}s", "usual": usual_lock_timeout(conn)}
    return _lock(conn, registries, where, _USUAL_WAIT, scope=scope_id, **waits)


def _lock(
    conn: Connection, registries: Registries, where: str, also: str = "", **params: Any
) -> Transaction | None:
    row = fetch_one(conn, _LOCK.format(where=where, also=also), **params)
    if row is None:
        return None
    return Transaction(
        _conn=conn,
        org_id=row.org_id,
        scope_id=row.id,
        registry=registries.get(conn, row.org_id, row.version),
        registry_version=row.version,
        now=row.stamped_at,
        last_id=row.last_number - _ID_BLOCK,
        has_text=row.has_text,
    )
