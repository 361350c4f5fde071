"""A record's company and that company's people."""

from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy import Connection

from kith.db.sql import Row, fetch
from kith.domain.identity.keys import is_free_mail, key_if_any, work_domain
from kith.domain.registry import COMPANY
from kith.records.moment import Moment

MAX_PEOPLE = 20_000

Query = Callable[..., Sequence[Row]]


def find(conn: Connection, scope_id: int, record_id: str, moment: Moment) -> tuple[list[str], list[str]]:
    """Their ids, companies first, and warnings for the caller."""
    query = partial(fetch, conn, scope=scope_id, **moment.params)
    companies, domains = _companies(query, record_id, moment)
    if not companies and not domains:
        return [], ["The record has no employer and no work mail domain, so aliasExpansion found no company."]
    people = _people(query, companies, domains, moment)
    if len(people) > MAX_PEOPLE:
        warning = f"The company has more than {MAX_PEOPLE:,} people, and aliasExpansion took only that many."
        return companies + people[:MAX_PEOPLE], [warning]
    return companies + people, []


def _employers(person: str, moment: Moment) -> str:
    return f"""SELECT e.to_id FROM edges e WHERE e.scope_id = :scope AND e.from_id = {person}
        AND e.relation_type = 'works_at' AND {moment.holds("e")}"""


def _companies(query: Query, record_id: str, moment: Moment) -> tuple[list[str], list[str]]:
    """The company's records and its mail domains. Either may be missing."""
    (record,) = query(
        f"""SELECT r.type, ARRAY({_employers("r.id", moment)}) AS employers,
            ARRAY(SELECT e.to_id FROM edges e WHERE e.scope_id = :scope AND e.from_id = r.id
                AND e.relation_type = 'works_at' AND {moment.known("e")}
                AND NOT ({moment.valid("e")})) AS other_employers,
            ARRAY(SELECT p.value #>> '{{}}' FROM property_values p WHERE p.scope_id = :scope
                AND p.record_id = r.id AND p.name = 'company_domain' AND {moment.holds("p")}) AS sites,
            ARRAY(SELECT i.key FROM identities i WHERE i.scope_id = :scope AND i.record_id = r.id
                AND i.kind = 'email' AND {moment.present("i")}) AS emails
        FROM records r WHERE r.scope_id = :scope AND r.id = :id""",
        id=record_id,
    )
    if companies := [record_id] if record.type == COMPANY else record.employers:
        return companies, _domains(query, companies, moment)
    own = {*map(_site, record.sites)} - {None} or {*map(work_domain, record.emails)}
    # An address outlives the job that it came with.
    left = _domains(query, record.other_employers, moment) if record.other_employers else []
    domains = sorted(domain for domain in own if domain and domain not in left)
    holders = query(
        f"""SELECT holder.record_id FROM unnest(CAST(:domains AS text[])) AS domain, LATERAL (
            SELECT i.record_id FROM identities i WHERE i.scope_id = :scope AND i.key = domain
            AND i.kind = 'websiteUrl' AND {moment.present("i")}
            AND (SELECT type FROM records WHERE scope_id = :scope AND id = i.record_id) = '{COMPANY}'
            ORDER BY i.id + 0 LIMIT 1) AS holder""",
        domains=domains,
    )
    return [row.record_id for row in holders], domains


def _site(value: str) -> str | None:
    key = key_if_any("websiteUrl", value)
    return key.key if key and not is_free_mail(key.key) else None


def _domains(query: Query, companies: list[str], moment: Moment) -> list[str]:
    rows = query(
        f"""SELECT i.key FROM identities i WHERE i.scope_id = :scope AND i.kind = 'websiteUrl'
        AND i.record_id = ANY(CAST(:companies AS text[])) AND {moment.present("i")}""",
        companies=companies,
    )
    return [row.key for row in rows if not is_free_mail(row.key)]


def _people(query: Query, companies: list[str], domains: list[str], moment: Moment) -> list[str]:
    """Those who work at the companies, and those with an address there whom no edge places elsewhere."""
    by_address = f"""UNION ALL SELECT i.record_id FROM identities i
        WHERE i.scope_id = :scope AND i.kind = 'email' AND {moment.present("i")}
        AND split_part(i.key, '@', 2) = ANY(CAST(:domains AS text[]))
        AND NOT EXISTS (SELECT FROM edges e WHERE e.scope_id = :scope AND e.from_id = i.record_id
            AND e.relation_type = 'works_at' AND {moment.known("e")}
            AND (e.to_id = ANY(CAST(:companies AS text[])) OR {moment.valid("e")}) OFFSET 0)"""
    rows = query(
        f"""SELECT e.from_id AS id FROM edges e WHERE e.scope_id = :scope
        AND e.to_id = ANY(CAST(:companies AS text[])) AND e.relation_type = 'works_at' AND {moment.holds("e")}
        {by_address if domains else ""} LIMIT {MAX_PEOPLE + 1}""",
        companies=companies,
        domains=domains,
    )
    return [row.id for row in rows]
