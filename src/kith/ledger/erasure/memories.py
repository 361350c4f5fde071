"""Erases one memory, and with it the words of its source that it came from."""

import re
from bisect import bisect_right
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate

from kith.db import idempotency
from kith.db.engine import lift_timeouts
from kith.db.sql import Row, execute, fetch, fetch_one
from kith.errors import NotFound
from kith.index import removal
from kith.index.lead_ins import LeadIns
from kith.ledger import memories
from kith.ledger.erasure.sources import drop_identities, rebuild_derived, restart_jobs
from kith.ledger.memories import UnindexedMemory, analysed
from kith.ledger.transaction import Transaction
from kith.schemas.erasures import Erased

_WORD = re.compile(r"\w+")
_PHRASE_WORDS = 3

_OF_SOURCE = "scope_id = :scope AND source_id = :source"
_IDS = "scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))"

# What was drawn from memories that go, or quotes words that go.
_DELETE_EXTRACTED = f"""
    DELETE FROM assertions WHERE {_OF_SOURCE} AND NOT stated
        AND (memory_id = ANY(CAST(:ids AS bigint[])) OR strpos(:content, quote) = 0)
    RETURNING subject_id, predicate, is_edge, object_id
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
# A guess at the erased words could be checked against these. A sync or a conversation needs them to know a resend.
_DROP_DIGESTS = """
    UPDATE sources SET digest = public_id, stated_digest = public_id,
        text_digest = CASE WHEN text_digest IS NOT NULL THEN public_id END
    WHERE scope_id = :scope AND public_id = :id AND external_id IS NULL AND conversation_id IS NULL
"""


def erase_memory(tx: Transaction, memory_id: str) -> Erased:
    """The words go wherever they stand in any version of the save or document.

    A replaced version may hold only some of them, and no list shows it. So it also loses each of their phrases
    that the rest of the memory's own version lacks.
    """
    sql = "SELECT * FROM memories WHERE scope_id = :scope AND public_id = :id"
    if not (memory := fetch_one(tx.conn, sql, scope=tx.scope_id, id=memory_id)):
        raise NotFound("unknown_memory", f"No memory has the id {memory_id[:100]!r}.")
    lift_timeouts(tx.conn)
    versions = fetch(
        tx.conn,
        """SELECT id, kind, public_id, content, record_id, withdrawn_at,
            CASE WHEN speaker IS NULL THEN name END AS name
        FROM sources WHERE scope_id = :scope AND content IS NOT NULL
            AND public_id = (SELECT public_id FROM sources WHERE scope_id = :scope AND id = :source)""",
        scope=tx.scope_id,
        source=memory.source_id,
    )
    own = next(version for version in versions if version.id == memory.source_id)
    words = own.content[memory.span_start : memory.span_end]
    distinctive = {phrase for phrase, _ in _phrases(words)}
    for rest in (own.content[: memory.span_start], own.content[memory.span_end :]):
        distinctive.difference_update(phrase for phrase, _ in _phrases(rest))
    erased, changed = 0, set()
    for version in versions:
        cuts = _cuts(version.content, words, memory if version is own else None)
        if version.withdrawn_at and version is not own:
            cuts = _joined([*cuts, *(span for one, span in _phrases(version.content) if one in distinctive)])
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
    sql = f"SELECT id, public_id, content, NULL AS name FROM sources WHERE {_IDS}"
    versions = fetch(tx.conn, sql, scope=tx.scope_id, ids=list(source_ids))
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


def _cuts(content: str, words: str, memory: Row | None) -> list[tuple[int, int]]:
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


def _phrases(text: str) -> Iterator[tuple[tuple[str, ...], tuple[int, int]]]:
    run: deque[re.Match[str]] = deque(maxlen=_PHRASE_WORDS)
    for word in _WORD.finditer(text):
        run.append(word)
        if len(run) == _PHRASE_WORDS:
            yield tuple(one[0].casefold() for one in run), (run[0].start(), word.end())


def _joined(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _redact(tx: Transaction, version: Row, cuts: Sequence[tuple[int, int]]) -> int:
    conn, this = tx.conn, {"scope": tx.scope_id, "source": version.id}
    starts, ends = [0, *(end for _, end in cuts)], [*(start for start, _ in cuts), len(version.content)]
    content = "".join(version.content[start:end] for start, end in zip(starts, ends, strict=True))
    removed = [0, *accumulate(end - start for start, end in cuts)]

    def moved(place: int) -> int:
        passed = bisect_right(starts, place) - 1
        return min(place, ends[passed]) - removed[passed]

    lead_ins = LeadIns(content)
    gone: list[Row] = []
    shortened: dict[int, UnindexedMemory] = {}
    for row in fetch(conn, f"SELECT * FROM memories WHERE {_OF_SOURCE}", **this):
        start, end = moved(row.span_start), moved(row.span_end)
        left = content[start:end]
        is_cut = end - start < row.span_end - row.span_start
        if is_cut and (row.kind == "fact" or not any(map(str.isalnum, left))):
            gone.append(row)
            continue
        text = row.text
        if row.kind != "fact":
            # A lead-in copies words from further up, so it stays only while they all do.
            lead_in = lead_ins.at(start)
            had = row.text.removesuffix(version.content[row.span_start : row.span_end].strip())
            text = (lead_in if lead_in == had else "") + left.strip()
        tx.update("memories", row.id, span_start=start, span_end=end, text=text)
        if text != row.text:
            title = version.name if row.kind == "passage" else None
            shortened[row.id] = UnindexedMemory(
                version.id, row.kind, analysed(text, start, end, row.heading, title)
            )
    ids = [row.id for row in gone]
    removal.remove_memories(conn, tx.scope_id, [*ids, *shortened])
    for row in fetch(conn, _DELETE_EXTRACTED, **this, ids=ids, content=content):
        tx.mark_dirty(*row)
        tx.maybe_unused.update(filter(None, (row.subject_id, row.object_id)))
    execute(conn, f"DELETE FROM memories WHERE {_IDS}", scope=tx.scope_id, ids=ids)
    tx.update("sources", version.id, content=content)
    tx.flush()
    execute(conn, _DROP_DIGESTS, scope=tx.scope_id, id=version.public_id)
    sql = "DELETE FROM mentions WHERE scope_id = :scope AND memory_id = ANY(CAST(:ids AS bigint[]))"
    execute(conn, sql, scope=tx.scope_id, ids=list(shortened))
    memories.index(tx, shortened)
    tx.flush()
    restart_jobs(tx, [version.id])
    if shortened:
        tx.embed_again(source_id=version.id)
    return len(gone)


def _withdraw_keys(tx: Transaction, source_id: int) -> set[str]:
    this = {"scope": tx.scope_id, "source": source_id}
    tx.maybe_unused.update(row.record_id for row in fetch(tx.conn, _DELETE_LINKS, **this))
    return drop_identities(tx, {row.identity_id for row in fetch(tx.conn, _DELETE_KEY_EVIDENCE, **this)})
