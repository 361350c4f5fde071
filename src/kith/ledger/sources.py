"""Writes sources, and their text as memories."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, NamedTuple

from kith.db.sql import execute, fetch
from kith.domain.ids import new_id
from kith.domain.language.terms import Terms, analyse
from kith.index import keywords, mentions
from kith.index.passages import split
from kith.index.phrases import Phrases
from kith.ledger.transaction import Transaction


@dataclass(slots=True, eq=False)
class SourceVersion:
    """The part of a source's row that decides what a later save is to it."""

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


_FIELDS = [one.name for one in fields(SourceVersion)]
COLUMNS = ", ".join(_FIELDS)
_OPTIONAL = dict.fromkeys(
    (
        "record_id",
        "given_record_id",
        "external_id",
        "type",
        "content",
        "speaker",
        "role",
        "conversation_id",
    )
)


class AnalysedText(NamedTuple):
    """A memory that is ready to be stored."""

    text: str
    start: int
    end: int
    heading: str | None
    terms: Terms
    phrases: Phrases


def pieces(text: str, *, markdown: bool, title: str | None = None) -> list[AnalysedText]:
    """Slow for a long text, so call it before the scope is locked. The words of `title` find every piece."""
    return [piece(one.text, one.start, one.end, one.heading, title) for one in split(text, markdown=markdown)]


def piece(
    text: str, start: int, end: int, heading: str | None = None, title: str | None = None
) -> AnalysedText:
    searched = f"{heading}\n{text}" if heading else text
    return AnalysedText(
        text, start, end, heading, analyse(f"{title}\n{searched}" if title else searched), Phrases(searched)
    )


def add(
    tx: Transaction,
    source: SourceVersion,
    kind: str,
    digest: str,
    timestamp: datetime | None,
    **columns: Any,
) -> None:
    offset = timestamp.utcoffset() if timestamp else None
    tx.add(
        "sources",
        **(_OPTIONAL | columns),
        **{name: getattr(source, name) for name in _FIELDS},
        kind=kind,
        digest=digest,
        dated=timestamp is not None,
        utc_offset=int(offset.total_seconds() // 60) if offset else 0,
        recorded_at=tx.stamp,
    )


def edit(tx: Transaction, source: SourceVersion, **columns: Any) -> None:
    changed = {name: value for name, value in columns.items() if getattr(source, name) != value}
    for name, value in changed.items():
        setattr(source, name, value)
    if changed:
        tx.edit("sources", source.id, **changed)


def touch(tx: Transaction, source_ids: Collection[int]) -> None:
    """Marks every slot that these sources speak of. They must have been flushed."""
    if not source_ids:
        return
    for row in fetch(
        tx.conn,
        """SELECT DISTINCT subject_id, predicate, is_edge, object_id FROM assertions
        WHERE scope_id = :scope AND source_id = ANY(CAST(:ids AS bigint[]))""",
        scope=tx.scope_id,
        ids=list(source_ids),
    ):
        tx.touch(*row)


def loosen(tx: Transaction, source_ids: Collection[int]) -> None:
    """Marks every record that these sources point at, in case it is a stub that only they kept."""
    if not source_ids:
        return
    where = "WHERE scope_id = :scope AND source_id = ANY(CAST(:ids AS bigint[]))"
    rows = fetch(
        tx.conn,
        f"""SELECT unnest(ARRAY[subject_id, object_id]) AS id FROM assertions {where}
        UNION SELECT record_id FROM links {where}""",
        scope=tx.scope_id,
        ids=list(source_ids),
    )
    tx.loose.update(row.id for row in rows if row.id)


class Memories:
    """Stages memories, and indexes them once they are flushed."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._entries: list[tuple[int, str, Terms]] = []
        self._phrases: dict[int, Phrases] = {}

    def add(self, source_id: int, kind: str, piece: AnalysedText, passage_id: int | None = None) -> int:
        memory_id = self._tx.number()
        self._tx.add(
            "memories",
            id=memory_id,
            public_id=new_id("mem"),
            source_id=source_id,
            kind=kind,
            passage_id=passage_id,
            heading=piece.heading,
            text=piece.text,
            span_start=piece.start,
            span_end=piece.end,
            recorded_at=self._tx.stamp,
        )
        self._entries.append((memory_id, kind, piece.terms))
        self._phrases[memory_id] = piece.phrases
        return memory_id

    def add_all(self, source_id: int, kind: str, found: Iterable[AnalysedText]) -> None:
        for one in found:
            self.add(source_id, kind, one)

    def index_again(self, changed: Mapping[int, tuple[str, AnalysedText]]) -> None:
        """For stored memories with new text, each with its kind. Their old terms must have been forgotten."""
        sql = "DELETE FROM mentions WHERE scope_id = :scope AND memory_id = ANY(CAST(:ids AS bigint[]))"
        execute(self._tx.conn, sql, scope=self._tx.scope_id, ids=list(changed))
        self._entries += [(memory_id, kind, one.terms) for memory_id, (kind, one) in changed.items()]
        self._phrases |= {memory_id: one.phrases for memory_id, (_, one) in changed.items()}
        self.index()

    def index(self) -> None:
        tx = self._tx
        if self._entries:
            keywords.add(tx.conn, tx.scope_id, self._entries)
            mentions.add(tx.conn, tx.scope_id, self._phrases)
            if not tx.has_text:
                execute(tx.conn, "UPDATE scopes SET has_text = TRUE WHERE id = :scope", scope=tx.scope_id)
        self._entries, self._phrases = [], {}
