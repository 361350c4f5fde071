"""The entity arm: the records that a question names, and the text that is theirs."""

from collections.abc import Mapping, Sequence
from itertools import islice

from kith.recall import naming
from kith.recall.arms.vector import IN_SPACE, SIMILARITY
from kith.recall.focus import sources_of
from kith.recall.search import Search
from kith.search.shelves import DOCUMENTS

# Enough for a question of several hundred words. Keywords and vectors still read the rest.
_MAX_SPANS = 5000
_NAMESAKES = 20
# Of a record's saves and documents, the newest this many join those that other arms found.
_RECENT_SOURCES = 200

# How surely each kind of match names its record.
_KEY = 1.0
_NAME = 0.9
_LOWER_CASE_WORD = 0.5
_FIRST_WORD = 0.6


def named(search: Search, region: str) -> dict[str, float]:
    """The records whose key, name or first name stands in the question, surest first."""
    text = search.question.text
    if not text:
        return {}
    spans = list(islice(naming.spans(text), _MAX_SPANS))
    capitals = naming.capitalised(text)
    # Someone who types no capitals gives no hint of what is a name.
    firsts = {span.key for span in spans if " " not in span.key and (span.key in capitals or text.islower())}
    present = search.moment.present("i")
    rows = search.fetch(
        f"""SELECT 'key' AS way, given, found.record_id FROM unnest(CAST(:keys AS text[])) AS given,
        LATERAL (
            (SELECT record_id FROM identities i WHERE scope_id = :scope AND key = given AND kind <> 'name'
                AND {present} LIMIT {_NAMESAKES})
            UNION SELECT coalesce(canonical_id, id) FROM records
                WHERE scope_id = :scope AND id = given AND given !~ '^[0-9]+$') AS found
        UNION ALL SELECT 'name', given, found.record_id FROM unnest(CAST(:names AS text[])) AS given,
        LATERAL (
            SELECT record_id FROM identities i WHERE scope_id = :scope AND key = given AND kind = 'name'
            AND {present} LIMIT {_NAMESAKES}) AS found
        UNION ALL SELECT 'first', given, found.record_id FROM unnest(CAST(:firsts AS text[])) AS given,
        LATERAL (
            SELECT record_id FROM identities i WHERE scope_id = :scope AND key > given || ' '
            AND key < given || '!' AND kind = 'name' AND {present}
            ORDER BY key LIMIT {_NAMESAKES}) AS found""",
        keys=naming.keys(text, region),
        names=list({span.key for span in spans}),
        firsts=list(firsts),
    )
    holders: dict[tuple[str, str], set[str]] = {}
    for row in rows:
        holders.setdefault((row.way, row.given), set()).add(row.record_id)
    longest = _longest(
        [span for span in spans if ("name", span.key) in holders or ("first", span.key) in holders]
    )
    in_keys = {word for way, given in holders if way == "key" for word in naming.readings(given)[0].split()}
    sureness: dict[str, float] = {}
    for (way, given), record_ids in holders.items():
        if way != "key" and (given not in longest or in_keys.issuperset(given.split())):
            continue
        plain = " " not in given and given not in capitals and given.islower()
        weight = {"key": _KEY, "first": _FIRST_WORD, "name": _LOWER_CASE_WORD if plain else _NAME}[way]
        for record_id in record_ids:
            sureness[record_id] = max(sureness.get(record_id, 0), weight / len(record_ids) ** 0.5)
    return dict(sorted(sureness.items(), key=lambda pair: (-pair[1], pair[0])))


def memories(
    search: Search,
    shelf: int,
    record_ids: Sequence[str],
    found: Mapping[str, Sequence[int]],
    also: Sequence[int] = (),
) -> list[int]:
    """The text of these records and the memories `also`: best fit to the question first, else newest first.

    `found` is what the keyword and vector arms gave.
    """
    if not record_ids:
        return []
    if search.question.vector:
        # Keyword matches are lifted, or an exact one would lose to likeness counted in two arms.
        score = f"""coalesce(3.0 / (2 + array_position(CAST(:matched AS bigint[]), m.id)), 0)
            + coalesce((SELECT {SIMILARITY} FROM (SELECT * FROM memory_vectors
                WHERE scope_id = :scope AND memory_id = m.id LIMIT 1) AS v WHERE {IN_SPACE}), 0)"""
        cut = f"ORDER BY source_id DESC LIMIT {_RECENT_SOURCES}"
    else:
        score = """date_part('epoch',
            (SELECT observed_at FROM sources WHERE scope_id = :scope AND id = m.source_id))"""
        cut = ""
    return search.best_memories(
        f"""SELECT m.id, {score} AS score FROM (
            SELECT m.* FROM unnest(CAST(:records AS text[])) AS record,
            LATERAL ({sources_of("record", search.moment)} {cut}) AS s,
            LATERAL (SELECT id, kind, source_id FROM memories
                WHERE scope_id = :scope AND source_id = s.source_id OFFSET 0) AS m
            UNION SELECT id, kind, source_id FROM memories
                WHERE scope_id = :scope AND id = ANY(CAST(:also AS bigint[]))
            UNION SELECT id, kind, source_id FROM memories hit
                WHERE scope_id = :scope AND id = ANY(CAST(:hits AS bigint[]))
                AND CAST(:records AS text[]) && (
                    (SELECT record_id FROM sources WHERE scope_id = :scope AND id = hit.source_id)
                    || ARRAY(SELECT record_id FROM links
                        WHERE scope_id = :scope AND source_id = hit.source_id))
        ) AS m WHERE m.kind {"=" if shelf == DOCUMENTS else "<>"} 'section'""",
        records=list(record_ids),
        also=list(also),
        matched=list(found["keyword"]),
        hits=[*found["keyword"], *found["vector"]],
    )


def _longest(spans: list[naming.Span]) -> set[str]:
    """The keys of the spans that lie within no other, judged in the reading that first has them."""
    first_reading: dict[str, int] = {}
    outermost = set()
    reach = (-1, 0)
    for span in sorted(spans, key=lambda span: (span.reading, span.start, -span.end)):
        if (
            first_reading.setdefault(span.key, span.reading) == span.reading
            and (span.reading, span.end) > reach
        ):
            outermost.add(span.key)
        reach = max(reach, (span.reading, span.end))
    return outermost
