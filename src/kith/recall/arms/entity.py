"""The entity arm: the records that a question names, and the text that is theirs."""

from collections.abc import Sequence
from itertools import islice

from kith.domain.identity.names import words
from kith.domain.language.terms import plain_terms
from kith.index.phrases import Phrases, outermost
from kith.index.spaces import DOCUMENTS
from kith.recall import question
from kith.recall.arms.vector import similarity_of
from kith.recall.candidates import Candidates
from kith.recall.search import RecallSearch, in_corpus
from kith.recall.subjects import Named
from kith.records import mentions
from kith.records.memories import has_text
from kith.records.reader import ScopeReader

# Enough for a question of several hundred words. Keywords and vectors still read the rest.
_MAX_SPANS = 5000
_NAMESAKES = 20
# Of a record's saves and documents, the newest this many are compared with the question, and the best kept.
_RECENT_SOURCES = 200
_BEST_OF_RECORD = 10

# The confidence that each kind of match names its record.
_KEY = 1.0
_NAME = 0.9
_LOWER_CASE_WORD = 0.5
_FIRST_WORD = 0.6


def named(reader: ScopeReader, text: str) -> Named:
    """The records whose key, name or first name stands in the question."""
    if not text:
        return Named()
    spans = list(islice(Phrases(text).every(), _MAX_SPANS))
    capitals = question.capitalised(text)
    # Someone who types no capitals gives no hint of what is a name.
    if not any(word.istitle() and word != "I" for word in text.split()):
        capitals |= {span.key for span in spans if " " not in span.key and not question.is_common(span.key)}
    moment = reader.moment
    firsts = capitals.intersection(span.key for span in spans)

    def holders_of(way: str, param: str, condition: str, order: str = "") -> str:
        return f"""SELECT '{way}' AS way, given, found.record_id FROM unnest(CAST(:{param} AS text[])) AS given,
            LATERAL (SELECT {moment.owner("i")} AS record_id FROM identities i WHERE scope_id = :scope AND {condition}
                AND {moment.present("i")} {order} LIMIT {_NAMESAKES}) AS found"""

    starts_with = "key > given || ' ' AND key < given || '!' AND kind = 'name'"
    rows = reader.fetch(
        f"""{holders_of("key", "keys", "key = given AND kind <> 'name'")}
        UNION ALL SELECT 'key', given, found.* FROM unnest(CAST(:keys AS text[])) AS given, LATERAL (
            SELECT {moment.canonical_id("records.id")} FROM records
            WHERE scope_id = :scope AND id = given AND given !~ '^[0-9]+$' LIMIT 1) AS found
        UNION ALL {holders_of("name", "names", "key = given AND kind = 'name'")}
        UNION ALL {holders_of("name", "shorts", "short_key = given")}
        UNION ALL {holders_of("first", "firsts", starts_with, "ORDER BY key")}""",
        keys=question.keys(text, reader.registry.settings.phone_region),
        names=list({span.key for span in spans}),
        shorts=list({span.key for span in spans if " " in span.key or span.key in capitals}),
        firsts=list(firsts),
    )
    holders: dict[tuple[str, str], set[str]] = {}
    for row in rows:
        holders.setdefault((row.way, row.given), set()).add(row.record_id)
    longest = outermost(
        span for span in spans if ("name", span.key) in holders or ("first", span.key) in holders
    )
    in_keys = {word for way, given in holders if way == "key" for word in words(given)}
    confidence: dict[str, float] = {}
    surely: set[str] = set()
    terms: set[str] = set()
    for (way, given), record_ids in holders.items():
        if way != "key" and (given not in longest or in_keys.issuperset(given.split())):
            continue
        plain = " " not in given and given not in capitals and given.islower()
        weight = {"key": _KEY, "first": _FIRST_WORD, "name": _LOWER_CASE_WORD if plain else _NAME}[way]
        if way == "key" or not plain:
            surely |= record_ids
            terms.update(plain_terms(given))
        for record_id in record_ids:
            confidence[record_id] = max(confidence.get(record_id, 0), weight / len(record_ids) ** 0.5)
    ordered = dict(sorted(confidence.items(), key=lambda pair: (-pair[1], pair[0])))
    return Named(ordered, frozenset(surely), frozenset(terms))


def memories(search: RecallSearch, corpus: int, record_ids: Sequence[str], found: Candidates) -> None:
    """Adds, for each record, the recent memories that are nearest to the question."""
    if not record_ids:
        return
    embedding = search.question.embedding
    nearness = f"{similarity_of('recent.id')} DESC NULLS LAST,"
    found.add_all(
        f"""SELECT best.id, 0 AS value FROM unnest(CAST(:records AS text[])) AS record, LATERAL (
            SELECT id FROM ({_newest(search, corpus, "record", str(_RECENT_SOURCES))}) AS recent
            ORDER BY {nearness if embedding.vector else ""} score DESC LIMIT :each) AS best""",
        records=list(record_ids),
        each=max(_BEST_OF_RECORD, search.request.limit),
        **embedding.params,
    )


def naming(search: RecallSearch, record_ids: Sequence[str]) -> dict[int, float]:
    """The texts that name these records, the first record's above all. An extracted record has no other text."""
    if not record_ids or not search.uses("mention"):
        return {}
    found = mentions.of_records(search.reader, record_ids, limit=search.depth)
    return {
        mention.memory_id: 1 / place
        for place, record_id in reversed(list(enumerate(record_ids, 1)))
        for mention in found
        if mention.record_id == record_id
    }


def newest(
    search: RecallSearch, corpus: int, record_ids: Sequence[str], also: Sequence[int] = ()
) -> list[int]:
    """The text of these records and the memories `also`, newest first."""
    if not record_ids:
        return []
    rows = search.fetch(
        f"""SELECT recent.* FROM unnest(CAST(:records AS text[])) AS record,
            LATERAL ({_newest(search, corpus, "record", ":depth")}) AS recent
        UNION SELECT m.id, date_part('epoch', s.observed_at) FROM memories m, LATERAL (
            SELECT observed_at FROM sources s
            WHERE s.scope_id = :scope AND s.id = m.source_id AND {search.text_filter("m", "s")} LIMIT 1) AS s
        WHERE m.scope_id = :scope AND m.id = ANY(CAST(:also AS bigint[])) AND {in_corpus("m", corpus)}
        ORDER BY score DESC, id DESC LIMIT :depth""",
        records=list(record_ids),
        also=list(also),
    )
    return [row.id for row in rows]


def _newest(search: RecallSearch, corpus: int, record_id: str, limit: str) -> str:
    """A query of the `id` of a record's newest memories that pass the filters, with their time as `score`."""
    texts = f"""LATERAL (SELECT m.id FROM memories m WHERE m.scope_id = :scope AND m.source_id = s.id
        AND {in_corpus("m", corpus)} AND {search.text_filter("m", "s")} OFFSET 0) AS m"""
    columns = "m.id, date_part('epoch', s.observed_at) AS score"
    linked = f"""(SELECT {columns} FROM links l,
        LATERAL (SELECT * FROM sources WHERE scope_id = :scope AND id = l.source_id LIMIT 1) AS s, {texts}
        WHERE {search.moment.belongs_to("l", record_id)} AND {search.moment.recorded("l")}
        AND {mentions.unreplaced("l", search.moment)}
        ORDER BY s.observed_at DESC LIMIT {limit})"""
    saved = f"""(SELECT {columns} FROM (SELECT * FROM sources s WHERE {search.moment.belongs_to("s", record_id)}
        AND kind = 'save' AND {has_text("s", search.moment)} ORDER BY observed_at DESC) AS s, {texts}
        ORDER BY s.observed_at DESC LIMIT {limit})"""
    return linked if corpus == DOCUMENTS else f"{saved} UNION ALL {linked}"
