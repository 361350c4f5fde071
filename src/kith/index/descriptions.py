"""A record as one text, by which a question that does not name it can find it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from kith.db.sql import Row, fetch
from kith.domain.claims import DESCRIPTION
from kith.domain.ids import digest

# The embedder reads about this much. Keywords come from more, so a code in a late property is found.
_MAX_TEXT = 1200
_MAX_WORDS = 10_000
_MAX_VALUE = 300

_RECORDS = """
    SELECT r.id, r.type, r.name, v.digest, v.embedder,
        ARRAY(SELECT i.value FROM identities i WHERE i.scope_id = :scope AND i.record_id = r.id
            AND i.kind IN ('name', 'email', 'websiteUrl') AND i.removed_at IS NULL ORDER BY i.id) AS known_as,
        (SELECT json_agg(json_build_array(p.name, p.value) ORDER BY p.name, p.id) FROM property_values p
            WHERE p.scope_id = :scope AND p.record_id = r.id AND p.recorded_to IS NULL
            AND (p.valid_from IS NULL OR p.valid_from <= statement_timestamp())
            AND (p.valid_to IS NULL OR p.valid_to > statement_timestamp())) AS properties
    FROM records r
    LEFT JOIN LATERAL (
        SELECT digest, embedder FROM record_vectors WHERE scope_id = :scope AND record_id = r.id LIMIT 1
    ) AS v ON true
    WHERE r.scope_id = :scope AND r.id = ANY(CAST(:ids AS text[]))
"""


@dataclass(frozen=True, slots=True)
class Description:
    record_id: str
    # What is embedded, and what is analysed. Records share property names, so the second has none.
    text: str
    words: str

    @property
    def digest(self) -> str:
        return digest(self.text, self.words)


def outdated(
    conn: Connection, scope_id: int, embedder_name: str, record_ids: Collection[str]
) -> list[Description]:
    """Today's description of each record whose indexed one differs. Its name alone needs no first one."""
    if not record_ids:
        return []
    found = []
    for row in fetch(conn, _RECORDS, scope=scope_id, ids=list(record_ids)):
        description = _describe(row)
        wanted = row.properties or row.digest
        if wanted and (row.digest, row.embedder) != (description.digest, embedder_name):
            found.append(description)
    return found


def _describe(row: Row) -> Description:
    held = {name: _plain(value) for name, value in row.properties or ()}
    description = held.pop(DESCRIPTION, "")
    # Short values first, so that one long note does not push out the rest.
    values = sorted(held.items(), key=lambda pair: len(pair[1]))
    name = row.name or next(iter(row.known_as), "")
    lines = [f"{name} ({row.type})", description[: 2 * _MAX_VALUE]]
    lines += [f"{key.replace('_', ' ')}: {value[:_MAX_VALUE]}" for key, value in values]
    words = [*row.known_as, description, *(value for _, value in values)]
    return Description(row.id, ". ".join(filter(None, lines))[:_MAX_TEXT], "\n".join(words)[:_MAX_WORDS])


def _plain(value: Any) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
