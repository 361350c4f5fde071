"""Runs an import, whose rows become saves.

Each part commits together with the count of its rows, so an import that is cut off resumes.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Connection

from kith.db.engine import autocommit
from kith.db.sql import execute, fetch, fetch_as, insert, update
from kith.domain.claims import Claim
from kith.domain.identity.keys import ROW_KEY, UNIQUE_KINDS, custom_key, make_key
from kith.domain.ids import digest
from kith.errors import KithError
from kith.imports import previous_imports
from kith.imports.parts import AT_COMPANY, FileRow, Part
from kith.imports.reports import Progress
from kith.imports.rows import RowReader, RowValues
from kith.ledger.writer import Ledger, write_in_background
from kith.precedence import give_way
from kith.queue import leases
from kith.queue.steps import LeasedStep
from kith.runtime import Runtime
from kith.saves import saves
from kith.saves.drafts import Draft, make_draft
from kith.saves.erased import ERASED
from kith.schemas.imports import MAX_LISTED, Mapping, Unmatched
from kith.schemas.saves import Save

# After this long, other scopes' imports get a turn.
_TURN_SECONDS = 2
_PARTS = "import_parts WHERE scope_id = :scope AND import_id = :id"
_NEXT = f"""
    SELECT s.id, s.org_id, greatest(s.registry_version, (SELECT registry_version FROM orgs WHERE id = s.org_id)),
        i.mapping, i.headers, i.row_count, i.progress, part.number, part.content, i.id
    FROM imports i JOIN scopes s ON s.id = :scope AND s.org_id IS NOT NULL
    LEFT JOIN LATERAL (SELECT number, content FROM {_PARTS} ORDER BY number LIMIT 1) part ON TRUE
    WHERE i.scope_id = :scope AND i.id = :id
"""
# The details of these errors quote the row, which a stored report must not.
_REASONS = {
    "ambiguous": "The name or phone fits several records. Give an id or an email.",
    "identity_conflict": "The row's keys belong to different records. Merge them, or leave a key out.",
    "self_reference": "It points at the row's own record.",
    "type_not_allowed": "The relation does not allow a record of that type.",
    "invalid_identity": "It stands for no one record.",
}
_REPLACE_ROW = """ON CONFLICT (scope_id, external_id)
    DO UPDATE SET digest = excluded.digest, source_id = excluded.source_id"""
_LAST_STORED = """
    SELECT wanted, r.digest, s.* FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT digest, source_id FROM imported_rows WHERE scope_id = :scope AND external_id = wanted OFFSET 0) r,
    LATERAL (SELECT given_record_id, registry_version FROM sources
        WHERE scope_id = :scope AND id = r.source_id AND until IS NULL OFFSET 0) s
"""
_ONLY_NAMESAKE = """
    SELECT start, min(external_id) AS external_id FROM unnest(CAST(:starts AS text[])) AS start, LATERAL (
        SELECT external_id FROM imported_rows
        WHERE scope_id = :scope AND external_id > start AND external_id < start || '~' LIMIT 2) r
    GROUP BY start HAVING count(*) = 1
"""


class _ImportJob(NamedTuple):
    """An import that is under way, with its next part if there is one."""

    scope_id: int
    org_id: int
    registry_version: int
    mapping: dict[str, Any]
    headers: list[str]
    row_count: int
    progress: dict[str, Any]
    part_number: int | None
    part: bytes | None
    id: str


class _PreparedRow(NamedTuple):
    number: int
    digest: str
    draft: Draft


def run(rt: Runtime, batch: Sequence[LeasedStep]) -> None:
    (step,) = batch
    turn_ends = time.monotonic() + _TURN_SECONDS
    while _store_next_part(rt, step):
        if time.monotonic() > turn_ends:
            with autocommit(rt.engine) as conn:
                leases.release(conn, batch)
            break
    rt.wake([step.queue])


def discard_if_failed(conn: Connection, step: LeasedStep) -> None:
    """No erasure would reach the rows of an import that has failed for good."""
    failed = "SELECT FROM job_steps WHERE scope_id = :scope AND job_id = :id AND status = 'failed'"
    execute(conn, f"DELETE FROM {_PARTS} AND EXISTS ({failed})", scope=step.scope_id, id=step.job_id)


def _store_next_part(rt: Runtime, step: LeasedStep) -> bool:
    """Says whether there is more for this worker to do."""
    ids = {"scope": step.scope_id, "id": step.job_id}
    with autocommit(rt.engine) as conn:
        job = next(iter(fetch_as(_ImportJob, conn, _NEXT, **ids)), None)
        progress = Progress.model_validate(job.progress if job else {})
        if job is None or job.part is None:
            if job and progress.rows_done == job.row_count:
                leases.finish(conn, [step], {})
            else:
                # It was retried after it had failed for good, or it came with a restore.
                leases.fail(conn, [step], "The file is no longer kept. Send it again.", None)
            return False
        part = Part.unpack(job.part)
        reader = RowReader(Mapping(**job.mapping), rt.registries.get(conn, job.org_id, job.registry_version))
        prepared = _prepare(conn, job, reader, part.rows, progress)
    with write_in_background(rt, step.scope_id) as ledger:
        if ledger is None or not leases.hold(ledger.conn, [step]):
            return False
        _store(ledger, reader, prepared, progress)
        if part.ids:
            _check_ids(ledger, reader.mapping, part, progress)
        changes = {"id": step.job_id, "progress": progress.model_dump(), "written_at": ledger.now}
        update(ledger.conn, "imports", step.scope_id, [changes])
        execute(ledger.conn, f"DELETE FROM {_PARTS} AND number = :number", number=job.part_number, **ids)
    return True


def _prepare(
    conn: Connection, job: _ImportJob, reader: RowReader, rows: Sequence[FileRow], progress: Progress
) -> list[_PreparedRow]:
    """The work that needs no lock. Gives the rows that are new or changed, and counts the others."""
    rows = _with_earlier_ids(conn, job.scope_id, rows)
    ids = [row.external_id for row in rows]
    last = {row.wanted: row for row in fetch(conn, _LAST_STORED, scope=job.scope_id, ids=ids)}
    prepared = []
    for row in rows:
        give_way()
        if (stated := progress.read(row, reader, job.headers)) is None:
            continue
        row_digest = _digest(stated)
        previous = last.get(row.external_id)
        # After a change to the registry, the row is stored again so that new rules run on it.
        if previous and (previous.digest, previous.registry_version) == (row_digest, job.registry_version):
            progress.unchanged += 1
        else:
            record_id = previous.given_record_id if previous else None
            draft = _draft(row, stated, row_digest, record_id, reader)
            draft.import_id, draft.import_row = job.id, row.number
            prepared.append(_PreparedRow(row.number, row_digest, draft))
    return prepared


def _digest(values: RowValues) -> str:
    targets = [(kind, to.type, to.name, [key.key for key in to.keys]) for kind, to in values.relations]
    return digest(vars(values) | {"keys": [key[:2] for key in values.keys], "relations": targets})


def _with_earlier_ids(conn: Connection, scope_id: int, rows: Sequence[FileRow]) -> Sequence[FileRow]:
    """The only deal of its name is the same row as before, even if its company has changed."""
    starts = {
        row.number: row.external_id.rpartition(AT_COMPANY)[0] + AT_COMPANY
        for row in rows
        if row.by_title and not (row.row_key or row.repeats)
    }
    if not starts:
        return rows
    found = fetch(conn, _ONLY_NAMESAKE, scope=scope_id, starts=list(set(starts.values())))
    only = {row.start: row.external_id for row in found}
    return [row._replace(external_id=only.get(starts.get(row.number), row.external_id)) for row in rows]


def _draft(
    row: FileRow, stated: RowValues, row_digest: str, record_id: str | None, reader: RowReader
) -> Draft:
    """A row may hold more than a save's fields do: several emails, and a target's name beside its id."""
    has_unique_key = any(key.kind in UNIQUE_KINDS for key in stated.keys)
    save = Save.model_validate(
        {
            # A name alone may have come to fit other records too.
            "record_id": None if has_unique_key and not row.by_name else record_id,
            "type": reader.mapping.type,
            "name": stated.name,
            "properties": stated.properties,
            "valid_from": stated.valid_from,
            "valid_to": stated.valid_to,
            "external_id": row.external_id,
            "collection_graph": True,
            "smart_graph": False,
            "entity_graph": False,
        }
    )
    row_key = make_key("customKey", row.row_key or "", name=ROW_KEY)
    keys = dict.fromkeys([*stated.keys, *filter(None, [row_key])])
    draft = make_draft(save, reader.registry, False)
    edge = Claim(
        "", "declared", is_edge=True, valid_from=save.valid_from, valid_to=save.valid_to, stated=True
    )
    return replace(
        draft,
        party=replace(draft.party, keys=tuple(keys)),
        relations=[replace(edge, predicate=kind, target=target) for kind, target in stated.relations],
        stated_digest=row_digest,
        keeps_left_out=True,
    )


def _store(ledger: Ledger, reader: RowReader, prepared: Sequence[_PreparedRow], progress: Progress) -> None:
    if not prepared:
        return
    stored: list[dict[str, Any]] = []
    results = saves.store_all(ledger, [row.draft for row in prepared], has_model=False)
    changed = ledger.changed_records()
    # The first column of each relation type.
    columns = {relation.relation_type: relation.column for relation in reversed(reader.mapping.relations)}
    for row, result in zip(prepared, results, strict=True):
        if isinstance(result, KithError) and result.code == ERASED:
            progress.skip(row.number, "as its record was erased")
            continue
        if isinstance(result, KithError):
            named = " and ".join(result.extra.get("recordIds", ()))
            progress.reject(row.number, None, _reason(result.code) + (f" They are {named}." if named else ""))
            continue
        if result.created or result.promoted:
            progress.created += 1
        elif result.states_more or (result.plan.new and result.about.record.id in changed):
            progress.updated += 1
        else:
            progress.unchanged += 1
        if row.draft.warnings:
            progress.note(row.number, "Another record had the row's email, LinkedIn URL or domain")
        dropped = [drop for drop in result.outcome.dropped if drop.reason != ERASED]
        if dropped != result.outcome.dropped:
            progress.note(row.number, "What names an erased record was left out")
        for drop in dropped:
            column = columns.get(drop.detail.partition(":")[0])
            progress.reject(row.number, column, _reason(drop.reason), row_stored=True)
        stored.append(
            {
                "scope_id": ledger.scope_id,
                "external_id": row.draft.save.external_id,
                # A relation that was dropped is tried again by the next import.
                "digest": "" if result.outcome.dropped else row.digest,
                "source_id": result.plan.source.id,
            }
        )
    insert(ledger.conn, "imported_rows", stored, _REPLACE_ROW)


def _reason(code: str) -> str:
    return _REASONS.get(code, f"It cannot be stored ({code}).")


def _check_ids(ledger: Ledger, mapping: Mapping, part: Part, progress: Progress) -> None:
    """Reports the ids that no record has, so that only a stub stands for them."""
    relation = mapping.relations[part.relation]
    rows = {custom_key(relation.key_name, value): row for value, row in part.ids}
    holders = previous_imports.holders(ledger.conn, ledger.scope_id, relation.to_entity_type, rows)
    for key, row in rows.items():
        if key in holders and holders[key].is_stub:
            progress.unmatched_ids += 1
            if len(progress.unmatched) < MAX_LISTED:
                progress.unmatched.append(
                    Unmatched(row=row, column=relation.column, record_id=holders[key].id)
                )
