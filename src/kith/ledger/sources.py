"""Sources: the versions of saves and documents, and corrections. Each assertion and memory belongs to one."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields
from datetime import datetime
from operator import attrgetter
from typing import Any, Literal, TypedDict, Unpack

from sqlalchemy import Connection

from kith.db.sql import Row, execute, fetch
from kith.domain.claims import Channel
from kith.index import replaced_text
from kith.index.locks import lock_vectors
from kith.ledger.directory import Directory, Referent
from kith.ledger.transaction import OF_SOURCES, SLOT_COLUMNS, Transaction

SourceKind = Literal["save", "document", "correction"]
CORRECTION_PREFIX = "fix"


@dataclass(slots=True, eq=False)
class SourceVersion:
    """The columns of `sources` that a later save is compared with. The table explains them."""

    id: int
    public_id: str
    observed_at: datetime
    stated_digest: str = ""
    text_digest: str | None = None
    switches: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    registry_version: int = 0
    repeats: list[datetime] = field(default_factory=list)
    text_repeats: list[datetime] = field(default_factory=list)
    until: datetime | None = None
    withdrawn_at: datetime | None = None
    name: str | None = None
    external_id: str | None = None
    metadata: dict[str, Any] | None = None
    # It is set when the source is added.
    recorded_at: datetime | None = None

    @classmethod
    def of(cls, row: Row) -> "SourceVersion":
        """From a row that has `VERSION_COLUMNS` among its columns."""
        return cls(*_version_values(row))

    @property
    def series(self) -> str | None:
        """The saveId, where a later version replaces what this one states."""
        return self.public_id if self.external_id else None


VERSION_FIELDS = [column.name for column in fields(SourceVersion)]
VERSION_COLUMNS = ", ".join(VERSION_FIELDS)
_version_values = attrgetter(*VERSION_FIELDS)


class SourceDetails(TypedDict, total=False):
    """The columns that no later save is compared with, and that only some kinds of source have."""

    record_id: str
    given_record_id: str
    type: str | None
    content: str | None
    speaker: str | None
    role: str | None
    conversation_id: str | None
    import_id: str | None
    import_row: int | None
    import_mark: dict[str, Any] | None
    has_pins: bool | None


_NO_DETAILS = dict.fromkeys(SourceDetails.__annotations__)


class SourceWriter:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        # Sources whose times have changed, so that their slots must be folded again.
        self._retimed: set[SourceVersion] = set()
        self._withdrawn: set[int] = set()
        self._links: list[tuple[int, Referent, Channel]] = []

    def add(
        self,
        source: SourceVersion,
        kind: SourceKind,
        digest: str,
        timestamp: datetime | None,
        *,
        first: bool = True,
        **details: Unpack[SourceDetails],
    ) -> None:
        """`timestamp` is the time that the caller gave, if any. `first` is false for a later version."""
        offset = timestamp.utcoffset() if timestamp else None
        source.recorded_at = self._tx.now
        row = dict(zip(VERSION_FIELDS, _version_values(source), strict=True))
        row.update(
            _NO_DETAILS | details,
            kind=kind,
            digest=digest,
            dated=timestamp is not None,
            utc_offset=int(offset.total_seconds() // 60) if offset else 0,
        )
        self._tx.insert("sources", row)
        if kind != "correction":
            self._tx.announce(kind, source.public_id, "created" if first else "updated")

    def set_tags(self, source: SourceVersion, tags: list[str]) -> None:
        self._update(source, tags=tags)

    def set_metadata(self, source: SourceVersion, metadata: dict[str, Any] | None) -> None:
        self._update(source, metadata=metadata)

    def add_switches(self, source: SourceVersion, switches: Iterable[str], *, rules_run: bool) -> None:
        """Notes the background work that was asked for, and the registry that the rules now run with."""
        self._update(source, switches=sorted({*source.switches, *switches}))
        if rules_run:
            self._update(source, registry_version=self._tx.registry_version)

    def repeat_statements(self, source: SourceVersion, at: datetime) -> None:
        self._update(source, repeats=[*source.repeats, at])
        self._retimed.add(source)

    def repeat_text(self, source: SourceVersion, at: datetime) -> None:
        self._update(source, text_repeats=[*source.text_repeats, at])
        self._retimed.add(source)

    def set_last_seen(self, source: SourceVersion, at: datetime) -> None:
        """For a sync that came again unchanged. That is no new observation, so no fact changes."""
        self._update(source, repeats=[at])

    def supersede(self, source: SourceVersion, at: datetime) -> None:
        """Its next version was observed at this time."""
        self._update(source, until=at, repeats=[])

    def withdraw_text(self, source: SourceVersion) -> None:
        """Its text has been replaced. What was extracted from that goes, and so do a document's relations."""
        self._update(source, withdrawn_at=self._tx.now)
        self._retimed.add(source)
        self._withdrawn.add(source.id)

    def link(self, source_id: int, record: Referent, channel: Channel) -> None:
        self._links.append((source_id, record, channel))

    def finish(self, directory: Directory) -> None:
        """Stages the links, sets replaced text aside and marks what to fold."""
        tx = self._tx
        links = [
            {
                "scope_id": tx.scope_id,
                "source_id": source_id,
                "given_record_id": referent.given_id,
                "record_id": (directory.by_id(referent.record.id) or referent.record).id,
                "channel": channel,
                "recorded_at": tx.now,
            }
            for source_id, referent, channel in self._links
        ]
        tx.staged.insert_missing("links", links)
        if self._retimed:
            tx.flush()
        if self._withdrawn:
            lock_vectors(tx.conn, tx.scope_id)
            _set_aside(tx.conn, tx.scope_id, self._withdrawn)
        mark_slots_dirty(tx, [source.id for source in self._retimed])
        mark_targets_maybe_unused(tx, self._withdrawn)
        self._links, self._withdrawn = [], set()

    def drop_needless_repeats(self, boundaries: set[datetime | None]) -> None:
        """A save keeps each time at which it was sent again. Only the last matters, and any at which a fact changes."""

        def needed(times: list[datetime]) -> list[datetime]:
            return [time for time in times[:-1] if time in boundaries] + times[-1:]

        for source in self._retimed:
            self._update(source, repeats=needed(source.repeats), text_repeats=needed(source.text_repeats))
        self._retimed = set()

    def _update(self, source: SourceVersion, **columns: object) -> None:
        for name, value in columns.items():
            if getattr(source, name) != value:
                setattr(source, name, value)
                self._tx.update("sources", source.id, **{name: value})


def mark_slots_dirty(tx: Transaction, source_ids: Collection[int]) -> None:
    """Marks every slot that these stored sources have an assertion in."""
    if source_ids:
        sql = f"SELECT DISTINCT {SLOT_COLUMNS} FROM assertions WHERE {OF_SOURCES}"
        for row in tx.fetch(sql, ids=list(source_ids)):
            tx.mark_dirty(*row)


def mark_targets_maybe_unused(tx: Transaction, source_ids: Collection[int]) -> None:
    """Marks every record that these sources point at, in case it is a stub that only they kept."""
    if source_ids:
        sql = f"""SELECT unnest(ARRAY[subject_id, object_id]) AS id FROM assertions WHERE {OF_SOURCES}
            UNION SELECT record_id FROM links WHERE {OF_SOURCES}"""
        tx.maybe_unused.update(row.id for row in tx.fetch(sql, ids=list(source_ids)) if row.id)


def set_replaced_aside(conn: Connection, scope_id: int) -> None:
    """For a scope that is being upgraded or restored."""
    sql = "SELECT id FROM sources WHERE scope_id = :scope AND withdrawn_at IS NOT NULL"
    _set_aside(conn, scope_id, [row.id for row in fetch(conn, sql, scope=scope_id)])


def _set_aside(conn: Connection, scope_id: int, source_ids: Collection[int]) -> None:
    sql = f"UPDATE links SET replaced = TRUE WHERE {OF_SOURCES} AND replaced IS DISTINCT FROM TRUE"
    execute(conn, sql, scope=scope_id, ids=list(source_ids))
    replaced_text.set_aside(conn, scope_id, source_ids)
