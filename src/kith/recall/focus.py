"""The records and memories that `about` limits a recall to, and the colleagues that `aliasExpansion` adds."""

from dataclasses import dataclass
from typing import Any

from kith.domain.identity.employers import DEAL_WITH, WORKS_AT
from kith.domain.identity.keys import is_free_mail, try_make_key, work_domain
from kith.domain.registry import COMPANY, DEAL
from kith.index.spaces import DOCUMENTS, MEMORIES, corpus_of
from kith.records import mentions
from kith.records.memories import has_text
from kith.records.moment import Moment
from kith.records.reader import ScopeReader
from kith.records.related import ENDS
from kith.schemas.records import Identity, Record

# Up to this many memories are searched by their ids. More are searched as the whole scope is, under a filter.
FEW_MEMORIES = 1000
# How many of the newest texts are read for each name and address of the record.
_MENTIONS = 1000
_MAX_PEOPLE = 20_000
_MAX_DEALS = 5000


@dataclass(frozen=True)
class Focus:
    # The record that was asked about comes first.
    record_ids: list[str]
    # By corpus. None where they are many.
    memory_ids: dict[int, list[int]] | None
    # The memories that name the record that was asked about.
    mentions: list[int]
    warnings: list[str]

    def hide_outsiders(self, records: dict[str, Record]) -> dict[str, Record]:
        """A record outside the focus shows who it is, and nothing else that is known about it."""
        inside = set(self.record_ids)
        return {id_: record if id_ in inside else _outline(record) for id_, record in records.items()}


def _outline(record: Record) -> Record:
    keys = [identity for identity in record.identities if identity.kind != "phone" or record.is_stub]
    blank: dict[str, Any] = {"aliases": [], "description": None, "properties": {}, "conflicts": []}
    return record.model_copy(update=blank | {"identities": keys})


def texts_of(record: str, moment: Moment) -> str:
    """A query of the `source_id` of a record's own saves with text, and of the documents linked to it."""
    return f"""SELECT id AS source_id FROM sources own WHERE {moment.belongs_to("own", record)}
            AND kind = 'save' AND {has_text("own", moment)}
        UNION ALL SELECT source_id FROM links WHERE {moment.belongs_to("links", record)}
            AND {moment.recorded("links")} AND {mentions.unreplaced("links", moment)}"""


def find(reader: ScopeReader, ref: str | Identity, *, widen: bool) -> Focus:
    record_id, moment = reader.find(ref), reader.moment
    others, warnings = account_of(reader, record_id) if widen else ([], [])
    record_ids = list(dict.fromkeys([record_id, *others]))
    naming = mentions.of_records(reader, [record_id], limit=_MENTIONS) if widen else []
    mentioning = [mention.memory_id for mention in naming]
    rows = reader.fetch(
        f"""(SELECT m.* FROM unnest(CAST(:ids AS text[])) AS record, LATERAL ({texts_of("record", moment)}) AS s,
            LATERAL (SELECT id, kind FROM memories WHERE scope_id = :scope AND source_id = s.source_id
                OFFSET 0) AS m)
        UNION ALL SELECT id, kind FROM memories WHERE scope_id = :scope AND id = ANY(CAST(:named AS bigint[]))
        LIMIT {FEW_MEMORIES + 1}""",
        ids=record_ids,
        named=mentioning,
    )
    corpora = {
        corpus: sorted({row.id for row in rows if corpus_of(row.kind) == corpus})
        for corpus in (MEMORIES, DOCUMENTS)
    }
    return Focus(
        record_ids=record_ids,
        memory_ids=corpora if len(rows) <= FEW_MEMORIES else None,
        mentions=mentioning,
        warnings=warnings,
    )


def account_of(reader: ScopeReader, record_id: str) -> tuple[list[str], list[str]]:
    """The ids of a record's company, its deals and its people, and warnings for the caller."""
    companies, domains = _companies(reader, record_id)
    if not companies and not domains:
        return [], ["The record has no employer and no work mail domain, so aliasExpansion found no company."]
    people = _people(reader, companies, domains)
    companies = companies + _deals(reader, companies)
    if len(people) > _MAX_PEOPLE:
        warning = f"The company has more than {_MAX_PEOPLE:,} people, and aliasExpansion took only that many."
        return companies + people[:_MAX_PEOPLE], [warning]
    return companies + people, []


def _companies(reader: ScopeReader, record_id: str) -> tuple[list[str], list[str]]:
    """The company's records and its mail domains. Either may be missing."""
    moment = reader.moment
    jobs = f"""SELECT e.to_id FROM edges e WHERE e.scope_id = :scope AND e.from_id = :id
        AND e.relation_type = '{WORKS_AT}' AND {moment.known("e")}"""
    (record,) = reader.fetch(
        f"""SELECT r.type, ARRAY({jobs} AND {moment.valid("e")}) AS employers,
            ARRAY({jobs} AND NOT ({moment.valid("e")})) AS other_employers,
            ARRAY(SELECT p.value #>> '{{}}' FROM property_values p WHERE p.scope_id = :scope
                AND p.record_id = r.id AND p.name = 'company_domain' AND {moment.holds("p")}) AS sites,
            ARRAY(SELECT i.key FROM identities i WHERE {moment.identifies("i", "r.id")} AND i.kind = 'email') AS emails
        FROM records r WHERE r.scope_id = :scope AND r.id = :id""",
        id=record_id,
    )
    if companies := [record_id] if record.type == COMPANY else record.employers:
        return companies, _domains(reader, companies)
    own = {*map(_site, record.sites)} - {None} or {*map(work_domain, record.emails)}
    # A person keeps an old work address on record, so domains of former employers do not count.
    former = _domains(reader, record.other_employers) if record.other_employers else []
    domains = sorted(domain for domain in own if domain and domain not in former)
    holders = reader.fetch(
        f"""SELECT holder.record_id FROM unnest(CAST(:domains AS text[])) AS domain, LATERAL (
            SELECT {moment.owner("i")} AS record_id FROM identities i WHERE i.scope_id = :scope AND i.key = domain
            AND i.kind = 'websiteUrl' AND {moment.present("i")}
            AND (SELECT type FROM records WHERE scope_id = :scope AND id = {moment.owner("i")}) = '{COMPANY}'
            ORDER BY i.id + 0 LIMIT 1) AS holder""",
        domains=domains,
    )
    return [row.record_id for row in holders], domains


def _deals(reader: ScopeReader, companies: list[str]) -> list[str]:
    sides = " UNION ".join(
        f"""SELECT e.{far} AS id FROM edges e WHERE e.scope_id = :scope AND e.relation_type = '{DEAL_WITH}'
            AND e.{near} = ANY(CAST(:companies AS text[])) AND {reader.moment.holds("e")}"""
        for near, far in ENDS.values()
    )
    sql = f"""SELECT id FROM ({sides}) other
        WHERE (SELECT type FROM records WHERE scope_id = :scope AND id = other.id) = '{DEAL}' LIMIT {_MAX_DEALS}"""
    return [row.id for row in reader.fetch(sql, companies=companies)]


def _site(value: str) -> str | None:
    key = try_make_key("websiteUrl", value)
    return key.key if key and not is_free_mail(key.key) else None


def _domains(reader: ScopeReader, companies: list[str]) -> list[str]:
    sql = f"""SELECT i.key FROM unnest(CAST(:companies AS text[])) AS company, LATERAL (
        SELECT key FROM identities i WHERE {reader.moment.identifies("i", "company")} AND kind = 'websiteUrl'
        OFFSET 0) AS i"""
    return [row.key for row in reader.fetch(sql, companies=companies) if not is_free_mail(row.key)]


def _people(reader: ScopeReader, companies: list[str], domains: list[str]) -> list[str]:
    """Those who work at the companies, and those with an address there whom no edge places elsewhere."""
    moment = reader.moment
    by_address = f"""UNION ALL SELECT {moment.owner("i")} FROM identities i
        WHERE i.scope_id = :scope AND i.kind = 'email' AND {moment.present("i")}
        AND split_part(i.key, '@', 2) = ANY(CAST(:domains AS text[]))
        AND NOT EXISTS (SELECT FROM edges e WHERE e.scope_id = :scope AND e.from_id = {moment.owner("i")}
            AND e.relation_type = '{WORKS_AT}' AND {moment.known("e")}
            AND (e.to_id = ANY(CAST(:companies AS text[])) OR {moment.valid("e")}) OFFSET 0)"""
    sql = f"""SELECT e.from_id AS id FROM edges e WHERE e.scope_id = :scope
        AND e.to_id = ANY(CAST(:companies AS text[])) AND e.relation_type = '{WORKS_AT}' AND {moment.holds("e")}
        {by_address if domains else ""} LIMIT {_MAX_PEOPLE + 1}"""
    return [row.id for row in reader.fetch(sql, companies=companies, domains=domains)]
