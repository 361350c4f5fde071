"""Stores entries, so that Kith holds what their source does, in whatever order its files come."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from sqlalchemy import Connection

from kith.domain.claims import ARCHIVED, Claim
from kith.domain.identity.keys import ROW_KEY, UNIQUE_KINDS, Party
from kith.domain.ids import digest
from kith.domain.registry import Registry
from kith.errors import KithError
from kith.imports import row_versions
from kith.imports.entries import Entry, ImportRun, RowMark, absent
from kith.imports.row_versions import RowVersion
from kith.ledger.writer import Ledger
from kith.saves.drafts import Draft, make_draft
from kith.saves.storage import StoredSave, store_all
from kith.schemas.saves import Save

_INSTANT = timedelta(microseconds=1)
# Pydantic would make a deep copy of each of these defaults, for each row.
_UNUSED: dict[str, object] = {
    "aliases": [],
    "remove_identities": [],
    "properties": {},
    "relations": [],
    "tags": [],
}


@dataclass
class Plan:
    """The saves that store an entry, and what became of them."""

    entry: Entry
    current: RowVersion | None
    drafts: list[Draft] = field(default_factory=list)
    # The saves of a text whose date has moved back, each with that date.
    backdated: dict[str, datetime] = field(default_factory=dict)
    is_retired: bool = False
    # Whether its record is archived though the row is there, because its file is older than the archiving.
    stays_archived: bool = False
    # These are set when it is stored.
    stored: list[StoredSave] = field(default_factory=list)
    error: KithError | None = None
    is_changed: bool = False
    has_merged: bool = False

    @property
    def version_id(self) -> int:
        return self.stored[0].plan.source.id

    @property
    def digest(self) -> str:
        """Empty if the same row must be stored again, since a newer file or another try may do more with it."""
        is_open = self.stays_archived or self.stored[0].plan.source.until
        return "" if is_open or self.stored[0].outcome.dropped else self.entry.digest()


def plan(
    conn: Connection,
    scope_id: int,
    entries: Sequence[Entry],
    run: ImportRun,
    registry: Registry,
    now: datetime,
) -> list[Plan]:
    """Only imports write a source's rows, one at a time, so what is read here still holds under the lock."""
    since = {entry.external_id: min(entry.modified_at or entry.arrived_at or now, now) for entry in entries}
    versions = row_versions.load(conn, scope_id, since)
    kept = _kept_by_other_rows(conn, scope_id, entries, versions, run)
    plans = []
    for entry in entries:
        own = versions.get(entry.external_id, [])
        current = row_versions.current(own)
        plans.append(planned := Plan(entry, current))
        is_shared = entry.kind != "row" and current is not None and current.record_id in kept
        was_merged = any(version.mark and version.mark.kind == "merged" for version in own)
        planned.is_retired = not entry.is_attachment and (entry.kind == "merged" or was_merged or is_shared)
        try:
            planned.drafts = [
                _draft(part, at, planned, run, registry) for part, at in _dated(planned, own, run, now)
            ]
            planned.drafts += _gone_since(planned, run, registry, now)
        except KithError as error:
            planned.error = error
    return plans


def _kept_by_other_rows(
    conn: Connection,
    scope_id: int,
    entries: Sequence[Entry],
    versions: dict[str, list[RowVersion]],
    run: ImportRun,
) -> set[str]:
    """The records that lose a row here but have another in the same source, so that they are not archived."""
    going = {entry.external_id: entry for entry in entries if entry.kind != "row"}
    lost = (row_versions.current(versions.get(id_, ())) for id_ in going if not going[id_].is_attachment)
    record_ids = {version.record_id for version in lost if version}
    others = row_versions.on_records(conn, scope_id, run.mapping.source, record_ids)
    return {row.record_id for row in others if not row.is_gone and row.external_id not in going}


def store(ledger: Ledger, plans: Sequence[Plan], run: ImportRun) -> None:
    """It may merge records, so give it a ledger that has nothing else to store afterwards."""
    ledger.backdate({public_id: at for planned in plans for public_id, at in planned.backdated.items()})
    drafts = [(planned, draft) for planned in plans for draft in planned.drafts]
    results = store_all(ledger, [draft for _, draft in drafts], run.has_model) if drafts else []
    ledger.apply()
    changed = ledger.changed_records()
    for (planned, _), result in zip(drafts, results, strict=True):
        if isinstance(result, KithError):
            planned.error = planned.error or result
        else:
            planned.stored.append(result)
            planned.is_changed |= _changes_present(result, planned.entry, changed)
    done = [planned for planned in plans if planned.stored and not planned.error]
    if moved := [draft for planned in done if (draft := _moved(planned, run, ledger.registry))]:
        store_all(ledger, moved, run.has_model)
        ledger.apply()
    ledger.retire_saves({planned.stored[0].plan.source.public_id for planned in done if planned.is_retired})
    for planned in done:
        if planned.entry.kind == "merged" and (save := planned.stored[0]).linked:
            survivor = save.linked[0].record.id
            planned.has_merged = ledger.merge_from_source(planned.version_id, save.about.record.id, survivor)


def _changes_present(save: StoredSave, entry: Entry, changed_records: Collection[str]) -> bool:
    if not save.plan.new or save.plan.source.until:
        return False
    is_new_text = save.plan.text is save.plan.source or entry.kind != "row"
    return bool(save.states_more or save.ended or is_new_text or save.about.record.id in changed_records)


def _dated(
    planned: Plan, versions: Sequence[RowVersion], run: ImportRun, now: datetime
) -> list[tuple[Entry, datetime | None]]:
    """What to store, each with its place in the row's history. With no time, it dates from the write."""
    entry, current = planned.entry, planned.current
    at = min(entry.modified_at, now) if entry.modified_at else entry.arrived_at
    if entry.kind == "absent" and current and run.latest_change:
        at = max(min(run.latest_change, now), current.observed_at)
    if run.mapping.content:
        # A text is dated by when it was written, so only its mark tells which of two versions is the later.
        at = entry.written_at or (at if entry.kind == "row" or not current else current.observed_at)
        if current and _is_late(entry, current, run):
            return [(entry, min(at or now, current.observed_at - _INSTANT))]
        planned.backdated = {
            version.public_id: at or now for version in versions if version.observed_at > (at or now)
        }
        return [(entry, at)]
    if not (at and current):
        return [(entry, at)]
    planned.stays_archived = entry.kind == "row" and _is_gone_in_newer_file(current, at, run)
    fields = entry.fields - ({ARCHIVED} if planned.stays_archived else set())
    if not (later := [version for version in versions if version.observed_at > at]):
        return [(replace(entry, fields=fields), at)]
    # A row that was only absent is back with any file that is no older. One that was deleted needs a later change.
    superseded = {
        name for version in later if version.mark and version.mark.modified_at for name in version.mark.fields
    }
    if entry.is_attachment or planned.is_retired or fields <= superseded:
        return [(entry, at)]
    if entry.kind == "deleted":
        return [(entry, at), (replace(entry, keys=[], modified_at=None), current.observed_at)]
    return [(entry, at), (entry.only(fields - superseded), current.observed_at)]


def _is_gone_in_newer_file(current: RowVersion, at: datetime, run: ImportRun) -> bool:
    theirs = current.mark.latest_change if current.mark and current.is_gone else None
    return bool(current.observed_at >= at and theirs and run.latest_change and run.latest_change < theirs)


def _is_late(entry: Entry, current: RowVersion, run: ImportRun) -> bool:
    """A row that was absent has no time of its own, so its file's counts."""
    mark = current.mark
    ours, theirs = (entry.modified_at, mark and mark.modified_at)
    if mark and mark.kind == "absent":
        ours, theirs = run.latest_change, mark.latest_change
    return bool(ours and theirs and ours < theirs)


def _gone_since(planned: Plan, run: ImportRun, registry: Registry, now: datetime) -> list[Draft]:
    """A row that is first seen in an old file has been deleted since, if a newer complete file lacked it."""
    entry = planned.entry
    if planned.current or entry.kind != "row" or not run.newer_complete:
        return []
    import_id, latest = run.newer_complete
    gone = absent(entry.external_id, run.mapping)
    gone.keys, gone.name, gone.targets = entry.keys, entry.name, entry.targets[:1]
    at = planned.drafts[0].save.timestamp if run.mapping.content else min(latest, now)
    return [_draft(gone, at, planned, run._replace(import_id=import_id, latest_change=latest), registry)]


def _moved(planned: Plan, run: ImportRun, registry: Registry) -> Draft | None:
    """A save belongs to one record, so an attachment that is about another now leaves an empty version behind."""
    entry, current, stored = planned.entry, planned.current, planned.stored[0]
    if not (entry.is_attachment and current) or current.public_id == stored.plan.source.public_id:
        return None
    # The earlier of the two is the one to empty.
    is_late = _is_late(entry, current, run)
    record_id, at = (
        (stored.about.given_id, stored.plan.source.observed_at)
        if is_late
        else (current.given_record_id, max(current.observed_at, stored.plan.source.observed_at))
    )
    emptied = Entry(
        external_id=entry.external_id, kind="moved", type=entry.type, is_attachment=True, record_id=record_id
    )
    return _draft(emptied, at, Plan(emptied, None), run, registry)


def _draft(entry: Entry, at: datetime | None, planned: Plan, run: ImportRun, registry: Registry) -> Draft:
    """Makes a save's draft and adds what only a row can hold, such as several emails, or a name beside an id."""
    mapping, is_gone = run.mapping, entry.kind not in ("row", "restated")
    party, links = _subject(entry, planned)
    is_archived = is_gone and not (entry.is_attachment or planned.is_retired)
    save = Save.model_validate(
        {
            **_UNUSED,
            "record_id": party.record_id,
            "type": party.type,
            "name": party.name,
            "content": entry.text,
            "timestamp": at,
            "valid_from": entry.valid_from,
            "valid_to": entry.valid_to,
            "external_id": entry.external_id,
            "extract": mapping.extract,
            "collection_graph": not planned.is_retired,
            "smart_graph": mapping.smart_graph if entry.text else False,
            "entity_graph": mapping.entity_graph if entry.text else False,
        }
    )
    draft = make_draft(save, registry, run.has_model)
    draft.party = Party(draft.party.type, draft.party.record_id, draft.party.name, party.keys)
    draft.properties = entry.properties | ({ARCHIVED: True} if is_archived else {})
    draft.relations = [
        Claim(
            kind,
            "declared",
            is_edge=True,
            target=to,
            valid_from=save.valid_from,
            valid_to=save.valid_to,
            label=label,
            stated=True,
        )
        for kind, to, label in entry.relations
    ]
    draft.stated_digest = digest(entry.digest(), planned.is_retired)
    # The links belong to the version that has the text, so other targets make it another text.
    draft.text_digest = draft.text_digest and digest(draft.text_digest, repr(entry.targets))
    draft.fields = None if is_gone and entry.is_attachment else entry.fields
    draft.links = links
    draft.attachment_type = entry.type if entry.is_attachment else None
    draft.import_id, draft.import_row = run.import_id, entry.number
    draft.import_mark = RowMark(
        kind=entry.kind,
        type=entry.type,
        name=entry.name,
        keys=entry.keys,
        fields=sorted(entry.fields),
        modified_at=entry.modified_at,
        written_at=entry.written_at,
        latest_change=run.latest_change,
        is_attachment=entry.is_attachment,
        is_retired=planned.is_retired,
        has_bad_email=entry.has_bad_email,
    ).model_dump(mode="json", exclude_defaults=True)
    return draft


def _subject(entry: Entry, planned: Plan) -> tuple[Party, list[Party]]:
    """The record that an entry is saved on, and the others that it is linked to."""
    before = entry.record_id or (planned.current and planned.current.given_record_id)
    if entry.is_attachment:
        if entry.kind != "row" and before:
            return Party(record_id=before), []
        first, *others = entry.targets
        return replace(first, name=None if first.keys else first.name), others
    keys = tuple(dict.fromkeys(entry.keys))
    name = entry.name
    if entry.kind in ("deleted", "merged") or planned.is_retired:
        # What is left of a row must not take an address or a name from the record that has it now.
        keys = tuple(key for key in keys if key.kind == "customKey") or (() if before else keys)
        name = None if before else name
    # A name alone may have come to fit other records too.
    has_unique_key = any(key.kind in UNIQUE_KINDS and not key.key.startswith(f"{ROW_KEY}:") for key in keys)
    is_found = has_unique_key and not (entry.keeps_record or entry.record_id)
    record_id = None if is_found and entry.kind != "restated" else before
    return Party(entry.type, record_id, name, keys), entry.targets
