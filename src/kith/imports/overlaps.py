"""Compares a file's rows with the records that a scope already holds."""

from itertools import count, islice
from typing import NamedTuple

from sqlalchemy import Connection

from kith.db.sql import fetch_as
from kith.domain.identity.keys import custom_key, make_key
from kith.domain.identity.names import share_a_word
from kith.domain.registry import CONTACT
from kith.errors import Invalid
from kith.imports.cells import Cells, emails_of, key_of, name_of, text_of
from kith.imports.row_versions import prefix_of
from kith.imports.survey import Survey
from kith.schemas.imports import Mapping

_SAMPLE = 200
# Ids of this length are not counted up from 1, so two systems do not share them.
_UNIQUE_LENGTH = 15
_UNIQUE_VENDOR_LENGTH = 9

_MATCHES = """
    SELECT wanted.key, r.* FROM unnest(CAST(:keys AS text[])) AS wanted(key), LATERAL (
        SELECT record_id FROM identities
        WHERE scope_id = :scope AND key = wanted.key AND kind = :kind AND removed_at IS NULL LIMIT 1) i,
    LATERAL (
        SELECT CASE WHEN promoted_at IS NOT NULL THEN name END AS name,
            ARRAY(SELECT key FROM identities
                WHERE scope_id = :scope AND record_id = i.record_id AND kind || '' = :address) AS addresses,
            EXISTS(SELECT FROM sources WHERE scope_id = :scope AND record_id = i.record_id
                AND starts_with(external_id || '', :prefix)) AS is_seen
        FROM records WHERE scope_id = :scope AND id = i.record_id AND type || '' = :type OFFSET 0) r
"""


class _KeyMatch(NamedTuple):
    key: str
    name: str | None
    addresses: list[str]
    is_seen: bool


class Overlap(NamedTuple):
    """Counts among a file's first rows."""

    # The rows that have an id or, in a file with no key, an email.
    rows: int = 0
    # Those whose record exists, and those whose record the mapping's source has written to.
    held: int = 0
    seen: int = 0
    # Those where both the row and its record have a name.
    named: int = 0
    # Those that share no word of a name and no address with their record, and of them those that have another address.
    renamed: int = 0
    readdressed: int = 0
    has_unique_ids: bool = False

    @property
    def agrees(self) -> bool:
        return 2 * self.renamed < self.named

    def is_of_strangers(self, *, expects_renames: bool) -> bool:
        """Whether the ids belong to other records. A lone one may have been renamed, unless its address differs too."""
        strangers = self.readdressed if expects_renames or self.named == 1 else self.renamed
        return not self.has_unique_ids and 2 * strangers > self.named


def measure(conn: Connection, scope_id: int, mapping: Mapping, survey: Survey, *, of_vendor: bool) -> Overlap:
    if mapping.about:
        return Overlap()
    key, rows = mapping.key, [cells for _, cells in islice(survey.records(), _SAMPLE)]
    ids = {value: cells for cells in rows if (value := key_of(mapping, cells))}
    if key:
        sample = {custom_key(key.name, value): cells for value, cells in ids.items()}
    else:
        sample = {email: cells for cells in rows for email in emails_of(mapping, cells)[:1]}
    matches = fetch_as(
        _KeyMatch,
        conn,
        _MATCHES,
        scope=scope_id,
        type=mapping.type,
        keys=list(sample),
        kind="customKey" if key else "email",
        address="email" if mapping.type == CONTACT else "websiteUrl",
        prefix=prefix_of(mapping.source),
    )
    named = renamed = readdressed = 0
    for match in matches:
        if match.name and (name := name_of(mapping, sample[match.key])):
            addresses = _addresses(mapping, sample[match.key])
            differs = not share_a_word(name, match.name) and addresses.isdisjoint(match.addresses)
            named += 1
            renamed += differs
            readdressed += differs and bool(addresses and match.addresses)
    unique = min(map(len, ids), default=0) >= (_UNIQUE_VENDOR_LENGTH if of_vendor else _UNIQUE_LENGTH)
    seen = sum(match.is_seen for match in matches)
    return Overlap(
        rows=len(sample),
        held=len(matches),
        seen=seen,
        named=named,
        renamed=renamed,
        readdressed=readdressed,
        has_unique_ids=unique,
    )


def _addresses(mapping: Mapping, cells: Cells) -> set[str]:
    if mapping.type == CONTACT:
        return set(emails_of(mapping, cells))
    try:
        site = make_key("websiteUrl", text) if (text := text_of(cells, mapping.website_url)) else None
    except Invalid:
        return set()
    return {site.key} if site else set()


def rename_clashing_key(
    conn: Connection, scope_id: int, mapping: Mapping, survey: Survey, *, of_vendor: bool
) -> list[str]:
    """Two systems may use the same ids. A guessed key whose values belong to other records gets a new name."""
    if (key := mapping.key) is None:
        return []
    usual = key.name
    for number in count(2):
        found = measure(conn, scope_id, mapping, survey, of_vendor=of_vendor)
        if not found.is_of_strangers(expects_renames=of_vendor and mapping.type != CONTACT):
            break
        key.name = f"{usual}_{number}"
    if key.name == usual:
        return []
    for relation in mapping.relations:
        if relation.key_name == usual and relation.to_entity_type == mapping.type:
            relation.key_name = key.name
    return [
        f"Other records have the ids in {key.column!r} as their {usual}, so this file's key is {key.name}."
    ]
