"""A dry run. It stores a file's changes as an import would, a part at a time, and rolls each back."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

from kith.db.engine import autocommit
from kith.domain.claims import ARCHIVED
from kith.domain.identity.keys import Key
from kith.imports import absences, parts
from kith.imports.batches import BatchWriter, RowBatch, outcome_of
from kith.imports.mirror import Plan
from kith.imports.reports import Progress
from kith.imports.survey import Survey
from kith.ledger.writer import write
from kith.runtime import Caller, Runtime
from kith.schemas.imports import Import, ImportQuery, SampleRow
from kith.schemas.records import Identity

# Trying a row takes as long as storing it. After this many, a row is judged by whether its source had it before.
_MOST_TRIED = 2_000
_SAMPLES = 3


def preview(rt: Runtime, caller: Caller, query: ImportQuery, survey: Survey, writer: BatchWriter) -> Import:
    progress, mapping = writer.progress, writer.run.mapping
    tried, seen, shown = 0, set[int](), Counter[str]()
    samples = []
    for part in parts.of_rows(survey, mapping):
        with autocommit(rt.engine) as conn:
            batch = writer.read(conn, part)
            if is_tried := bool(batch.entries) and tried < _MOST_TRIED:
                writer.plan(conn, batch)
        tried += len(batch.entries)
        if is_tried:
            with write(rt, replace(caller, idempotency_key=None)) as ledger:
                writer.store(ledger, batch)
                ledger.discard()
        else:
            _estimate(batch, progress)
        seen.update(hash(row) for row in (*batch.rows, *map(abs, batch.sightings)))
        for plan in (plan for plan in batch.plans if plan.entry.number and not plan.error):
            shown[outcome_of(plan)] += 1
            samples += [_sample(plan)] if shown[outcome_of(plan)] <= _SAMPLES else []
    if query.complete:
        _count_absent(rt, writer, seen, forced=query.force)
    return Import(
        **progress.reported(),
        import_id=None,
        status="done",
        dry_run=True,
        rows=survey.rows,
        mapping=mapping,
        samples=samples,
        columns=survey.sample_columns(),
        created_at=datetime.now(UTC),
    )


def _count_absent(rt: Runtime, writer: BatchWriter, seen: set[int], *, forced: bool) -> None:
    """`seen` has the hashes of the file's externalIds and versions, which take less memory than they do."""

    def is_there(row_id: str, version_id: int) -> bool:
        return hash(row_id) in seen or hash(version_id) in seen

    with autocommit(rt.engine) as conn:
        found = absences.find(conn, writer.scope_id, writer.run, is_there, forced=forced)
    writer.progress.note_absences(found)
    writer.progress.archived += len(found.external_ids)
    if not forced and (refusal := found.refusal):
        writer.progress.warnings.append(refusal.detail)


def _estimate(batch: RowBatch, progress: Progress) -> None:
    for entry in batch.entries:
        is_known = batch.was_stored(entry.external_id)
        progress.archived += is_known and entry.kind == "deleted"
        progress.merged += entry.kind == "merged"
        if entry.number:
            progress.updated += is_known
            progress.created += not is_known
            progress.note(
                entry.number, "Counted as created if the source never had the row, and else as updated"
            )


def _sample(plan: Plan) -> SampleRow:
    entry = plan.entry
    return SampleRow(
        row=entry.number or 0,
        outcome=outcome_of(plan),
        name=entry.name,
        identities=list(map(_identity, entry.keys)),
        properties=entry.properties,
        relations=[
            {
                "relationType": relation_type,
                "label": label,
                "toEntityType": target.type,
                "toName": target.name,
                "toIdentities": [
                    _identity(key).model_dump(by_alias=True, exclude_none=True) for key in target.keys
                ],
            }
            for relation_type, target, label in entry.relations
        ],
        content=entry.text,
        ends=[name for save in plan.stored for name in save.ended if name != ARCHIVED],
    )


def _identity(key: Key) -> Identity:
    name, _, value = key.value.partition(":") if key.kind == "customKey" else (None, None, key.value)
    return Identity.model_validate({"kind": key.kind, "name": name, "value": value})
