"""Erases one memory, and with it the words of its source that it came from."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate

from kith.db import idempotency
from kith.db.engine import lift_timeouts
from kith.db.sql import Row
from kith.errors import NotFound
from kith.index import removal
from kith.index.lead_ins import LeadIns
from kith.ledger import memories
from kith.ledger.erasure.sources import drop_identities, rebuild_derived, restart_jobs
from kith.ledger.memories import UnindexedMemory, analyse_memory
from kith.ledger.transaction import BY_IDS, SLOT_COLUMNS, Transaction
from kith.schemas.erasures import Erased

_WORD = re.compile(r"\w+")
_PHRASE_WORDS = 3

# The start and the end of a piece of text.
_Span = tuple[int, int]

_OF_SOURCE = "scope_id = :scope AND source_id = :source"

_VERSIONS = """
    SELECT id, kind, public_id, content, withdrawn_at, CASE WHEN speaker IS NULL THEN name END AS name
    FROM sources WHERE scope_id = :scope AND content IS NOT NULL
        AND public_id = (SELECT public_id FROM sources WHERE scope_id = :scope AND id = :source)
"""
# What was drawn from memories that go, or quotes words that go.
_DELETE_EXTRACTED = f"""
    DELETE FROM assertions WHERE {_OF_SOURCE} AND NOT stated
        AND (memory_id = ANY(CAST(:ids AS bigint[])) OR strpos(:content, quote) = 0)
    RETURNING {SLOT_COLUMNS}
"""
# A found record stays linked while the text still holds one of its keys.
_DELETE_LINKS = f"""
    DELETE FROM links l WHERE {_OF_SOURCE} AND channel <> 'declared' AND NOT EXISTS (
        SELECT FROM identities i JOIN mentions n ON n.scope_id = :scope AND n.key IN (i.key, i.short_key)
        WHERE i.scope_id = :scope AND i.record_id = l.record_id
            AND n.memory_id = ANY(ARRAY(SELECT id FROM memories WHERE {_OF_SOURCE})))
    RETURNING record_id
"""
# The keys that the source gave to records which it no longer speaks of.
_DELETE_KEY_EVIDENCE = f"""
    DELETE FROM identity_evidence v WHERE {_OF_SOURCE} AND (
        SELECT given_record_id FROM identities WHERE scope_id = :scope AND id = v.identity_id
            AND record_id IS DISTINCT FROM (SELECT record_id FROM sources WHERE scope_id = :scope AND id = :source)
    ) <> ALL(ARRAY(
        SELECT unnest(ARRAY[given_subject_id, coalesce(given_object_id, '')]) FROM assertions WHERE {_OF_SOURCE}
        UNION SELECT given_record_id FROM links WHERE {_OF_SOURCE}
    ) || CAST('' AS text))
    RETURNING identity_id
"""
# A digest would let somebody check a guess at the erased words. Syncs and conversations need theirs for resends.
_DROP_DIGESTS = """
    UPDATE sources SET digest = public_id, stated_digest = public_id,
        text_digest = CASE WHEN text_digest IS NOT NULL THEN public_id END
    WHERE scope_id = :scope AND public_id = :id AND external_id IS NULL AND conversation_id IS NULL
"""


def erase_memory(tx: Transaction, memory_id: str) -> Erased:
    """The words go wherever they stand in any version of the save or document.

    A replaced version may hold only some of them, and no list shows that version. So it also loses each of
    their phrases that the rest of the memory's own version lacks.
    """
    sql = "SELECT * FROM memories WHERE scope_id = :scope AND public_id = :id"
    if not (memory := tx.fetch_one(sql, id=memory_id)):
        raise NotFound("unknown_memory", f"No memory has the id {memory_id[:100]!r}.")
    lift_timeouts(tx.conn)
    versions = tx.fetch(_VERSIONS, source=memory.source_id)
    own = next(version for version in versions if version.id == memory.source_id)
    words = own.content[memory.span_start : memory.span_end]
    distinctive = {phrase for phrase, _ in _phrases(words)}
    for rest in (own.content[: memory.span_start], own.content[memory.span_end :]):
        distinctive.difference_update(phrase for phrase, _ in _phrases(rest))
    erased, changed = 0, set()
    for version in versions:
        cuts = _cuts(version.content, words, memory if version is own else None)
        if version.withdrawn_at and version is not own:
            cuts = _joined(
                [*cuts, *(span for phrase, span in _phrases(version.content) if phrase in distinctive)]
            )
        if cuts:
            erased += _redact(tx, version, cuts)
            changed |= _withdraw_keys(tx, version.id)
    tx.announce("memory", memory.public_id, "deleted")
    tx.announce(own.kind, own.public_id)
    result = rebuild_derived(tx, changed, [own.public_id])
    result.memories = erased
    return result


def erase_texts(tx: Transaction, source_ids: Collection[int]) -> tuple[int, set[str]]:
    """Erases the whole text, the speaker and the metadata of these saves. What they state stays.

    Gives the number of memories, and the records that lost a key. The caller rebuilds what was derived.
    """
    sql = f"SELECT id, public_id, content, NULL AS name FROM sources WHERE {BY_IDS}"
    versions = tx.fetch(sql, ids=list(source_ids))
    erased, changed = 0, set()
    for version in versions:
        tx.update("sources", version.id, speaker=None, metadata=None)
        tx.announce("save", version.public_id)
        if version.content:
            erased += _redact(tx, version, [(0, len(version.content))])
            changed |= _withdraw_keys(tx, version.id)
    tx.flush()
    idempotency.forget(tx.conn, tx.scope_id, {version.public_id for version in versions})
    return erased, changed


def _cuts(content: str, words: str, memory: Row | None) -> list[_Span]:
    """The memory's own span, and each other place at which its words stand whole."""
    cuts = [(memory.span_start, memory.span_end)] if memory else []
    start = content.find(words)
    while words and start >= 0:
        end = start + len(words)
        inside_a_word = content[start - 1 : start].isalnum() or content[end : end + 1].isalnum()
        if not inside_a_word and not (memory and start < memory.span_end and memory.span_start < end):
            cuts.append((start, end))
        start = content.find(words, end)
    return sorted(cuts)


def _phrases(text: str) -> Iterator[tuple[tuple[str, ...], _Span]]:
    run: deque[re.Match[str]] = deque(maxlen=_PHRASE_WORDS)
    for word in _WORD.finditer(text):
        run.append(word)
        if len(run) == _PHRASE_WORDS:
            yield tuple(match[0].casefold() for match in run), (run[0].start(), word.end())


def _joined(spans: Iterable[_Span]) -> list[_Span]:
    joined: list[_Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


class _CutText:
    """A text without some of its spans, which must be in order."""

    def __init__(self, original: str, cuts: Sequence[_Span]) -> None:
        self._starts = [0, *(end for _, end in cuts)]
        self._ends = [*(start for start, _ in cuts), len(original)]
        self._removed = [0, *accumulate(end - start for start, end in cuts)]
        self.text = "".join(original[start:end] for start, end in zip(self._starts, self._ends, strict=True))

    def position_of(self, original: int) -> int:
        piece = bisect_right(self._starts, original) - 1
        return min(original, self._ends[piece]) - self._removed[piece]


def _redact(tx: Transaction, version: Row, cuts: Sequence[_Span]) -> int:
    """Cuts the spans out of a source's text and its memories. Gives the number of memories that went whole."""
    content = _CutText(version.content, cuts)
    gone, shortened = _cut_memories(tx, version, content)
    removal.remove_memories(tx.conn, tx.scope_id, [*gone, *shortened])
    tx.assertions_changed(tx.fetch(_DELETE_EXTRACTED, source=version.id, ids=gone, content=content.text))
    tx.delete_stored("memories", gone)
    tx.update("sources", version.id, content=content.text)
    tx.flush()
    tx.execute(_DROP_DIGESTS, id=version.public_id)
    sql = "DELETE FROM mentions WHERE scope_id = :scope AND memory_id = ANY(CAST(:ids AS bigint[]))"
    tx.execute(sql, ids=list(shortened))
    memories.index(tx, shortened)
    tx.flush()
    restart_jobs(tx, [version.id])
    if shortened:
        tx.embed_again(source_id=version.id)
    return len(gone)


def _cut_memories(
    tx: Transaction, version: Row, content: _CutText
) -> tuple[list[int], dict[int, UnindexedMemory]]:
    """Stages the new spans and texts. Gives the memories that must go, and those that must be indexed again."""
    lead_ins = LeadIns(content.text)
    gone, shortened = [], {}
    for row in tx.fetch(f"SELECT * FROM memories WHERE {_OF_SOURCE}", source=version.id):
        start, end = content.position_of(row.span_start), content.position_of(row.span_end)
        left = content.text[start:end]
        is_cut = end - start < row.span_end - row.span_start
        if is_cut and (row.kind == "fact" or not any(map(str.isalnum, left))):
            gone.append(row.id)
            continue
        text = row.text
        if row.kind != "fact":
            # A lead-in copies words from further up, so it stays only while they all do.
            lead_in = lead_ins.at(start)
            old_lead_in = row.text.removesuffix(version.content[row.span_start : row.span_end].strip())
            text = (lead_in if lead_in == old_lead_in else "") + left.strip()
        tx.update("memories", row.id, span_start=start, span_end=end, text=text)
        if text != row.text:
            title = version.name if row.kind == "passage" else None
            shortened[row.id] = UnindexedMemory(
                version.id, row.kind, analyse_memory(text, start, end, row.heading, title)
            )
    return gone, shortened


def _withdraw_keys(tx: Transaction, source_id: int) -> set[str]:
    """Deletes the links and keys that came from words which are gone. Gives the records that lost a key."""
    tx.maybe_unused.update(row.record_id for row in tx.fetch(_DELETE_LINKS, source=source_id))
    return drop_identities(tx, {row.identity_id for row in tx.fetch(_DELETE_KEY_EVIDENCE, source=source_id)})
