"""Memories: the searchable pieces of a source's text, and the facts that a model drew from them."""

from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from kith.domain.ids import new_id
from kith.domain.language.dates import DateExpressions, date_expressions
from kith.domain.language.terms import Terms, analyse
from kith.index import keywords, mentions, periods
from kith.index.passages import split
from kith.index.phrases import Phrases
from kith.ledger import marks
from kith.ledger.transaction import BY_IDS, Transaction

MemoryKind = Literal["passage", "section", "fact"]

# It skips a memory that was erased while a model read it.
_CONTRADICT = """
    INSERT INTO contradictions (scope_id, memory_id, other_id, recorded_at)
    SELECT :scope, one, other, :now
    FROM unnest(CAST(:ones AS bigint[]), CAST(:others AS bigint[])) AS pair (one, other)
    WHERE (SELECT count(*) FROM memories WHERE scope_id = :scope AND id = ANY(ARRAY[one, other])) = 2
    ON CONFLICT DO NOTHING
"""
_SOURCE_TIMES = f"SELECT id, observed_at, utc_offset, withdrawn_at FROM sources WHERE {BY_IDS}"


class AnalysedText(NamedTuple):
    """A memory's text with what the indexes need of it. That is slow to make, so it is made before the lock."""

    text: str
    start: int
    end: int
    heading: str | None
    terms: Terms
    phrases: Phrases
    dates: DateExpressions


class UnindexedMemory(NamedTuple):
    source_id: int
    kind: MemoryKind
    text: AnalysedText


class _SourceTime(NamedTuple):
    """What the indexes need to know of a memory's source."""

    observed_at: datetime
    utc_offset: int
    withdrawn_at: datetime | None


def split_and_analyse(text: str, *, markdown: bool, title: str | None = None) -> list[AnalysedText]:
    return [
        analyse_memory(part.lead_in + part.text, part.start, part.end, part.heading, title)
        for part in split(text, markdown=markdown)
    ]


def analyse_memory(
    text: str, start: int, end: int, heading: str | None = None, title: str | None = None
) -> AnalysedText:
    """The words of `title` find the memory too, but they do not count as mentions."""
    searched = f"{heading}\n{text}" if heading else text
    terms = analyse(f"{title}\n{searched}" if title else searched)
    return AnalysedText(text, start, end, heading, terms, Phrases(searched), date_expressions(text))


class MemoryWriter:
    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._unindexed: dict[int, UnindexedMemory] = {}
        self._contradictions: list[tuple[int, int]] = []
        self._pins: dict[int, bool] = {}

    def add(
        self,
        source_id: int,
        kind: MemoryKind,
        text: AnalysedText,
        passage_id: int | None = None,
        *,
        pinned: bool = False,
    ) -> int:
        memory_id = self._tx.next_id()
        self._tx.insert(
            "memories",
            {
                "id": memory_id,
                "public_id": new_id("mem"),
                "source_id": source_id,
                "kind": kind,
                "passage_id": passage_id,
                "heading": text.heading,
                "text": text.text,
                "span_start": text.start,
                "span_end": text.end,
                "recorded_at": self._tx.now,
                "pin_toggles": [self._tx.now] if pinned else None,
            },
        )
        if pinned:
            self._tx.update("sources", source_id, has_pins=True)
        self._unindexed[memory_id] = UnindexedMemory(source_id, kind, text)
        return memory_id

    def add_all(self, source_id: int, kind: MemoryKind, texts: Iterable[AnalysedText]) -> None:
        for text in texts:
            self.add(source_id, kind, text)

    def pin_passages(self, source_id: int, *, pinned: bool) -> None:
        self._pins[source_id] = pinned
        if pinned:
            self._tx.update("sources", source_id, has_pins=True)

    def contradict(self, memory_id: int, other_id: int) -> None:
        """The two cannot both be true. Reads decide which is the later, so an erasure has nothing to undo."""
        self._contradictions += [(memory_id, other_id), (other_id, memory_id)]

    def finish(self) -> None:
        """Indexes the new memories and writes contradictions and pins."""
        tx = self._tx
        index(tx, self._unindexed)
        if self._contradictions or self._pins:
            tx.flush()
        if self._contradictions:
            ones, others = map(list, zip(*self._contradictions, strict=True))
            tx.execute(_CONTRADICT, now=tx.now, ones=ones, others=others)
        for pinned in (True, False):
            marks.pin_passages(tx, [id_ for id_, on in self._pins.items() if on is pinned], pinned=pinned)
        self._unindexed, self._contradictions, self._pins = {}, [], {}


def index(tx: Transaction, memories: Mapping[int, UnindexedMemory]) -> None:
    """Stages the rows of the keyword, mention and period indexes for these memories, given by id."""
    if not memories:
        return
    sources = _source_times(tx, {memory.source_id for memory in memories.values()})
    replaced = {id_ for id_, memory in memories.items() if sources[memory.source_id].withdrawn_at}
    keywords.stage(
        tx.staged, [(id_, kind, text.terms) for id_, (_, kind, text) in memories.items()], replaced
    )
    phrases = {id_: memory.text.phrases for id_, memory in memories.items()}
    mentions.stage(tx.conn, tx.staged, phrases, replaced)
    for memory_id, (source_id, _, text) in memories.items():
        source = sources[source_id]
        periods.stage(tx.staged, memory_id, text.dates, source.observed_at, source.utc_offset)
    if not tx.has_text:
        tx.execute("UPDATE scopes SET has_text = TRUE WHERE id = :scope")
        tx.has_text = True


def _source_times(tx: Transaction, source_ids: Collection[int]) -> dict[int, _SourceTime]:
    new = tx.new_rows("sources")
    found = {
        id_: _SourceTime._make(map(new[id_].get, _SourceTime._fields)) for id_ in source_ids if id_ in new
    }
    if stored := [id_ for id_ in source_ids if id_ not in new]:
        tx.flush_for("sources")
        found |= {row.id: _SourceTime(*row[1:]) for row in tx.fetch(_SOURCE_TIMES, ids=stored)}
    return found
