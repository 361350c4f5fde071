"""Finds the record that a ref names."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Connection

from kith.db.sql import Row, fetch
from kith.domain.identity.keys import Key, make_key, make_name
from kith.domain.identity.resolution import ambiguous, same_name
from kith.domain.registry import COMPANY, Registry
from kith.errors import Invalid, NotFound
from kith.records.moment import NOW, Moment
from kith.schemas.records import Identity

_STRENGTH = ("id", "recordId", "customKey", "email", "linkedinUrl", "websiteUrl", "phone", "name")
# Enough to list the candidates of a name that thousands share.
_HOLDERS = 200


def find(
    conn: Connection, scope_id: int, ref: str | Identity, registry: Registry, moment: Moment = NOW
) -> str:
    given = ref if isinstance(ref, str) else ref.value
    readings = _readings(ref, registry.settings.phone_region)
    rows = fetch(
        conn,
        f"""SELECT found.id, found.kind, found.key, found.value, r.id AS record_id, r.type, r.name FROM (
            SELECT 0 AS id, 'id' AS kind, id AS key, id AS value, id AS given_id, coalesce(canonical_id, id) AS standing
            FROM records WHERE scope_id = :scope AND id = :id
            UNION ALL
            SELECT i.* FROM unnest(CAST(:keys AS text[])) AS wanted, LATERAL (
                SELECT id, kind, key, value, given_record_id, record_id FROM identities i
                WHERE scope_id = :scope AND key = wanted AND {moment.present("i")} LIMIT {_HOLDERS}) i
        ) found, LATERAL (
            SELECT id, type, name FROM records r WHERE scope_id = :scope AND {moment.present("r")}
                AND id = {moment.stood_as("found.given_id") if moment.known_at else "found.standing"} OFFSET 0) r
        ORDER BY found.id""",
        scope=scope_id,
        id=ref if isinstance(ref, str) else "",
        keys=list({key.key for key, _ in readings}),
        **moment.params,
    )
    for kind in _STRENGTH:
        fits = [row for row in rows if row.kind == kind and (kind == "id" or _fits(row, readings, rows))]
        if kind == "websiteUrl":
            fits = sorted(fits, key=lambda row: row.type != COMPANY)[:1]
        found: dict[str, Row] = {row.record_id: row for row in fits}
        if len(found) > 1:
            raise ambiguous(given, ((record_id, row.type, row.name) for record_id, row in found.items()))
        if found:
            return next(iter(found))
    raise NotFound("unknown_record", f"No record is known as {given[:100]!r}.")


def _readings(ref: str | Identity, region: str) -> list[tuple[Key, str | None]]:
    """Each key that the ref could be, with the type that it asks for."""
    if isinstance(ref, Identity):
        if ref.kind == "name":
            return [(make_name(ref.value, kind), ref.type) for kind in (COMPANY, None)]
        key = make_key(ref.kind, ref.value, name=ref.name, region=region)
        return [(key, ref.type)] if key else []
    tries: list[tuple[str, str, str | None, str | None]] = []
    if ref.count(":") >= 2:
        record_type, name, value = ref.split(":", 2)
        tries.append(("customKey", value, name, record_type))
    if "@" in ref:
        tries.append(("email", ref, None, None))
    elif "." in ref:
        tries += [("linkedinUrl", ref, None, None), ("websiteUrl", ref, None, None)]
    if not any(letter.isalpha() for letter in ref):
        tries.append(("phone", ref, None, None))
    readings: list[tuple[Key, str | None]] = [(Key("recordId", ref, ref), None)]
    for kind, text, key_name, wanted in tries:
        with suppress(Invalid):
            if key := make_key(kind, text, name=key_name, region=region):
                readings.append((key, wanted))
    return readings + [(make_name(ref, kind), None) for kind in (COMPANY, None)]


def _fits(row: Row, readings: Sequence[tuple[Key, str | None]], rows: Sequence[Row]) -> bool:
    for key, wanted in readings:
        if key.kind != row.kind or wanted not in (None, row.type):
            continue
        if key.kind != "name":
            if key.key == row.key:
                return True
            continue
        names = [Key(*one[1:4]) for one in rows if one.kind == "name" and one.record_id == row.record_id]
        if same_name(make_name(key.value, row.type), names, row.type):
            return True
    return False
