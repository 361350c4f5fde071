"""The way into the ledger: a context manager that owns one write, from the scope's lock to the wake-up.

    with write(rt, caller) as ledger:
        ledger.merge(record_id, into)
        return ledger.reply(result)

The block only says what is to change. Leaving it stores, indexes and folds that, keeps the reply for the
request's Idempotency-Key, commits, and wakes the workers.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import Literal, TypeVar

from sqlalchemy import Connection

from kith.db import idempotency
from kith.ledger import conflicts, corrections, facts, marks, merges, series
from kith.ledger.assertions import AssertionWriter
from kith.ledger.directory import Directory
from kith.ledger.erasure import memories as memory_erasure
from kith.ledger.erasure import records as record_erasure
from kith.ledger.erasure import sources as source_erasure
from kith.ledger.erasure.tombstones import Tombstones
from kith.ledger.memories import MemoryWriter
from kith.ledger.sources import SourceWriter
from kith.ledger.transaction import Transaction, lock_or_create_scope, lock_scope_within
from kith.queue.steps import NewStep
from kith.runtime import Caller, Runtime
from kith.schemas.erasures import Erased, ErasedRecord

T = TypeVar("T")
Settlement = Literal["accept", "dismiss", "reopen"]


class Ledger:
    """One scope's records and facts, locked for writing."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self.scope_id = tx.scope_id
        self.registry = tx.registry
        self.registry_version = tx.registry_version
        self.now = tx.now
        self._open_writers()
        self._edge_rows: dict[int, int] = {}
        self._reply = idempotency.PendingReply()
        self._discarded = False

    @property
    def conn(self) -> Connection:
        """For reading, and for tables that are not the ledger's. It sees what is staged only after `apply`."""
        return self._tx.conn

    def _open_writers(self) -> None:
        self.records = Directory(self._tx)
        self.sources = SourceWriter(self._tx)
        self.memories = MemoryWriter(self._tx)
        self.assertions = AssertionWriter(self._tx, self.records)

    def clear_caches(self) -> None:
        """Forgets the records that were looked up. Call it to store more after a merge or an erasure."""
        self.apply()
        self._open_writers()

    def apply(self) -> None:
        """Writes what is staged. The block's end does this, so call it only to read the results before that."""
        self._fold()
        self._tx.flush()

    def _fold(self) -> None:
        """Leaves all that it can staged, so that most writes go to Postgres in one statement.

        Each part sends the staged rows first only where it has to read them.
        """
        tx = self._tx
        self.records.finish()
        self.sources.finish(self.records)
        self.memories.finish()
        self.assertions.finish()
        result = facts.fold_dirty_slots(tx)
        self._edge_rows |= result.edge_rows
        self.sources.drop_needless_repeats(result.boundaries)

    def edge_rows(self) -> Mapping[int, int]:
        """For each assertion of an edge that this write has folded, the row of `edges` that it supports."""
        self.apply()
        return self._edge_rows

    def changed_records(self) -> set[str]:
        """The records whose name, keys or properties this write has changed. It may leave rows staged."""
        self._fold()
        return self._tx.changed_records

    def end_edge(self, edge_id: str, at: datetime | None) -> None:
        self.apply()
        corrections.end_edge(self._tx, edge_id, at)

    def reject_edge(self, edge_id: str) -> None:
        self.apply()
        corrections.reject_edge(self._tx, edge_id)

    def restore_edge(self, edge_id: str) -> None:
        self.apply()
        corrections.restore_edge(self._tx, edge_id)

    def end_displaced_properties(self, declared_ids: Collection[int]) -> None:
        """`declared_ids` are the assertions of the relations that saves have just declared."""
        if declared_ids:
            self.apply()
            corrections.end_displaced_properties(self._tx, self.assertions, declared_ids)

    def settle_conflict(self, conflict_id: str, how: Settlement) -> str:
        """Gives the record that the conflict is about."""
        self.apply()
        settle = {"accept": conflicts.accept, "dismiss": conflicts.dismiss, "reopen": conflicts.reopen}[how]
        record_id = settle(self._tx, conflict_id)
        self.apply()
        return record_id

    def mark_memory(self, memory_id: str, *, pinned: bool | None, retired: bool | None) -> int:
        """Gives the memory's internal id."""
        self.apply()
        return marks.mark(self._tx, memory_id, pinned=pinned, retired=retired)

    def merge(self, record_id: str, into: str) -> None:
        self.apply()
        merges.merge_by_request(self._tx, record_id, into)

    def merge_from_source(self, source_id: int, record_id: str, into: str) -> bool:
        """A merge that a source asks for. It gives False if the records are one already."""
        self.apply()
        return merges.merge_from_source(self._tx, source_id, record_id, into)

    def retire_saves(self, public_ids: Collection[str]) -> None:
        if public_ids:
            self.apply()
            series.retire(self._tx, public_ids)

    def backdate(self, latest: Mapping[str, datetime]) -> None:
        if latest:
            series.backdate(self._tx, latest)

    def erase_versions(self, source_ids: Collection[int]) -> None:
        self.apply()
        series.erase_versions(self._tx, source_ids)

    def unmerge(self, record_id: str) -> str | None:
        """Gives the record that it was part of, or None if it is not merged."""
        self.apply()
        return merges.unmerge_by_request(self._tx, record_id)

    def erase_source(self, kind: str, public_id: str) -> Erased:
        self.apply()
        return source_erasure.erase_source(self._tx, kind, public_id)

    def erase_memory(self, memory_id: str) -> Erased:
        self.apply()
        return memory_erasure.erase_memory(self._tx, memory_id)

    def erase_record(self, record_id: str, mentions: Mapping[int, int]) -> ErasedRecord:
        """`mentions` gives the source of each memory that names the record."""
        self.apply()
        return record_erasure.erase_record(self._tx, record_id, mentions)

    def tombstones(self) -> Tombstones:
        return Tombstones(self._tx)

    def next_id(self) -> int:
        return self._tx.next_id()

    def next_time(self) -> datetime:
        return self._tx.next_time()

    def pipelined(self) -> AbstractContextManager[Callable[[], None]]:
        return self._tx.pipelined()

    def enqueue(self, step: NewStep) -> None:
        self._tx.enqueue(step)

    def wake(self, queues: Iterable[str]) -> None:
        """For steps that became due by another way than `enqueue`."""
        self._tx.queues.update(queues)

    def reply(self, value: T) -> T:
        """Records the request's reply, which a retry with the same Idempotency-Key then gets."""
        return self._reply.set(value)

    def discard(self) -> None:
        """Rolls the write back when the block ends, and with it a scope that it would have made."""
        self._discarded = True


@contextmanager
def write(
    rt: Runtime,
    caller: Caller,
    *,
    part: int = 0,
    urgent: bool = True,
    before_lock: Callable[[Connection], None] | None = None,
) -> Iterator[Ledger]:
    """A request's write. It raises `idempotency.Replayed` if the request has been carried out before.

    A request that needs several transactions numbers them in `part`. Work that is not `urgent` starts a moment
    later, together with that of other writes. `before_lock` is slow work that must commit with the write.
    """
    with rt.engine.connect() as conn:
        if before_lock:
            before_lock(conn)
        tx = lock_or_create_scope(conn, rt.registries, caller.org_id, caller.scope)
        idempotency.replay(conn, tx.scope_id, caller.idempotency_key, part)
        ledger = Ledger(tx)
        yield ledger
        if ledger._discarded:
            return
        ledger.apply()
        idempotency.keep(conn, tx.scope_id, caller.idempotency_key, ledger._reply, part)
        conn.commit()
    (rt.wake if urgent else rt.wake_soon)(tx.queues)


def ensure_scope(rt: Runtime, caller: Caller) -> int:
    """Gives the id of the caller's scope, which it makes if need be."""
    with rt.engine.begin() as conn:
        return lock_or_create_scope(conn, rt.registries, caller.org_id, caller.scope).scope_id


@contextmanager
def write_in_background(rt: Runtime, scope_id: int) -> Iterator[Ledger | None]:
    """A job's write. It gives None if the scope has been deleted.

    It waits only a second for the scope's lock, because the org's other scopes wait for the same worker.
    """
    with rt.engine.begin() as conn:
        # It must end before the query's own timeout, which would count as the job's failure.
        timeout = min(1, rt.settings.query_timeout / 2)
        tx = lock_scope_within(conn, rt.registries, scope_id, timeout)
        ledger = Ledger(tx) if tx else None
        yield ledger
        if ledger:
            ledger.apply()
    rt.wake(tx.queues if tx else ())
