"""Reads records in the form in which they are compared for duplicates."""

import re
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

import orjson
from sqlalchemy import Connection

from kith.db.sql import Row, as_json, fetch
from kith.domain.claims import ARCHIVED
from kith.domain.identity.employers import (
    COMPANY_DOMAIN,
    COMPANY_NAME,
    NO_EMPLOYER,
    WORKPLACE_RELATIONS,
    WORKS_AT,
    Employer,
    employer_from,
)
from kith.domain.identity.keys import UNIQUE_KINDS, Key, registered_domain
from kith.domain.identity.likeness import Spelling, spell
from kith.domain.ids import digest
from kith.domain.registry import CONTACT
from kith.index.blocks import StoredProfile
from kith.records.moment import NOW

# Only this many keys of each kind are compared, so that a record with thousands costs no more than others.
_MAX_KEYS = 12
_NAMED_MAILBOX = re.compile(r"([a-z]{2,})[._]([a-z]{2,})@")
_COLLEAGUE = "colleague"

# A record with an owner is only a first name from a text, which means nothing outside that text.
_RECORDS = f"""
    SELECT r.id, r.type, facts.*, (
        SELECT json_agg(json_build_array(kind, key, value) ORDER BY id + 0) FROM identities
        WHERE scope_id = :scope AND record_id = r.id AND removed_at IS NULL) AS keys
    FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT id, type FROM records r
        WHERE scope_id = :scope AND id = wanted AND {NOW.canonical("r")} AND owner_id IS NULL LIMIT 1) r,
    LATERAL (
        SELECT json_agg(json_build_array(name, value)) FILTER (WHERE {NOW.valid("fact")}) AS facts,
            min(CASE WHEN valid_from > {NOW.time} THEN valid_from WHEN valid_to > {NOW.time} THEN valid_to END)
                AS changes_at
        FROM (
            SELECT name, value #>> '{{}}', valid_from, valid_to FROM property_values p
            WHERE scope_id = :scope AND record_id = r.id AND {NOW.known("p")}
                AND name IN ('{COMPANY_NAME}', '{COMPANY_DOMAIN}', '{ARCHIVED}')
            UNION ALL SELECT relation_type, to_id, valid_from, valid_to FROM edges e
            WHERE scope_id = :scope AND from_id = r.id AND relation_type = '{WORKS_AT}' AND {NOW.known("e")}
            UNION ALL SELECT '{_COLLEAGUE}', from_id, valid_from, valid_to FROM edges e
            WHERE scope_id = :scope AND to_id = r.id AND relation_type = ANY(CAST(:relations AS text[]))
                AND {NOW.known("e")}
        ) fact (name, value, valid_from, valid_to)) facts
"""


class Profile(NamedTuple):
    """The parts of a record that are compared."""

    id: str
    type: str
    names: tuple[Spelling, ...]
    domains: list[str]
    phones: list[str]
    emails: frozenset[str]
    custom_keys: list[str]
    has_unique_key: bool
    employer: Employer
    # A digest of what others may take their employer from, so that the profile changes whenever that does.
    workplace_digest: str


def packed(profile: Profile) -> StoredProfile:
    """Equal profiles give equal text."""
    parts = [
        list(map(tuple, profile.names)),
        profile.domains,
        profile.phones,
        sorted(profile.emails),
        profile.custom_keys,
        profile.has_unique_key,
        _sorted(profile.employer),
        profile.workplace_digest,
    ]
    return StoredProfile(profile.id, profile.type, as_json(parts))


def unpacked(stored: StoredProfile) -> Profile:
    names, domains, phones, emails, custom_keys, has_unique_key, employer, workplace = orjson.loads(
        stored.profile
    )
    return Profile(
        stored.record_id,
        stored.type,
        tuple([Spelling(given, tuple(words), tuple(numbers)) for given, words, numbers in names]),
        domains,
        phones,
        frozenset(emails),
        custom_keys,
        has_unique_key,
        Employer(frozenset(employer[0]), frozenset(employer[1])),
        workplace,
    )


def _sorted(employer: Employer) -> list[list[str]]:
    return [sorted(employer.names), sorted(employer.domains)]


class _RecordFacts:
    def __init__(self, row: Row) -> None:
        self.id: str = row.id
        self.type: str = row.type
        self.keys = [Key(*key) for key in row.keys or ()]
        self.has_unique_key = any(key.kind in UNIQUE_KINDS for key in self.keys)
        self.facts: dict[str, list[str]] = defaultdict(list)
        for name, value in row.facts or ():
            self.facts[name].append(value)

    @property
    def colleagues(self) -> list[str]:
        """Somebody who is only a name works where the colleague who named them does."""
        return sorted(self.facts[_COLLEAGUE]) if self.type == CONTACT and not self.has_unique_key else []


def read(
    conn: Connection, scope_id: int, record_ids: Collection[str]
) -> tuple[list[Profile], dict[str, datetime]]:
    """The profiles of the records that can be suggested, and the next dates on which records' facts change."""
    records: dict[str, _RecordFacts] = {}

    def load(ids: Collection[str]) -> list[Row]:
        these = {"ids": list({*ids} - records.keys()), "relations": list(WORKPLACE_RELATIONS)}
        rows = list(fetch(conn, _RECORDS, scope=scope_id, **these)) if these["ids"] else []
        records.update(
            (record.id, record) for record in map(_RecordFacts, rows) if not record.facts[ARCHIVED]
        )
        return rows

    times = {row.id: row.changes_at for row in load(record_ids) if row.changes_at}
    wanted = list(records.values())
    load([colleague for record in wanted for colleague in record.colleagues])
    load([company for record in records.values() for company in record.facts[WORKS_AT]])
    return [_profile(record, records) for record in wanted], times


def _profile(record: _RecordFacts, records: dict[str, _RecordFacts]) -> Profile:
    held: dict[str, list[str]] = defaultdict(list)
    for key in record.keys:
        held[key.kind].append(key.value if key.kind == "name" else key.key)
    names = held["name"]
    if not names and record.type == CONTACT:
        names = [
            " ".join(found.groups()) for email in held["email"] if (found := _NAMED_MAILBOX.match(email))
        ]
    own = _employer(record, records)
    theirs = (_employer(records[id_], records) for id_ in record.colleagues if id_ in records)
    return Profile(
        id=record.id,
        type=record.type,
        names=tuple(spell(name, record.type) for name in names[:_MAX_KEYS]),
        domains=list(map(registered_domain, held["websiteUrl"][:_MAX_KEYS])),
        phones=held["phone"][:_MAX_KEYS],
        emails=frozenset(held["email"]),
        custom_keys=held["customKey"],
        has_unique_key=record.has_unique_key,
        employer=own or next(filter(None, theirs), NO_EMPLOYER),
        workplace_digest=digest(_sorted(own), held["name"], held["websiteUrl"])[:16],
    )


def _employer(person: _RecordFacts, records: dict[str, _RecordFacts]) -> Employer:
    if person.type != CONTACT:
        return NO_EMPLOYER
    keys = [
        Key(kind, value, value)
        for kind, name in (("name", COMPANY_NAME), ("websiteUrl", COMPANY_DOMAIN))
        for value in person.facts[name]
        if value
    ]
    keys += [key for id_ in person.facts[WORKS_AT] if id_ in records for key in records[id_].keys]
    return employer_from(keys).with_mail(person.keys)
