"""Stores saves: each one's record, source, text, stated claims and job."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from kith.domain.claims import Claim
from kith.domain.identity.employers import COMPANY_DOMAIN, COMPANY_NAME, WORKS_AT, Employer, employer_from
from kith.domain.identity.keys import Key, is_filler, make_name, search_keys
from kith.domain.identity.resolution import Resolution, ResolutionContext
from kith.domain.registry import CONTACT
from kith.errors import KithError
from kith.ledger.assertions import Outcome
from kith.ledger.directory import Referent
from kith.ledger.writer import Ledger
from kith.saves import work
from kith.saves.batches import BatchKind, declared_edges
from kith.saves.drafts import Draft, length_of, make_draft
from kith.saves.versions import Placement, SaveVersions
from kith.schemas.base import Dropped
from kith.schemas.jobs import Job
from kith.schemas.saves import Save, SaveReply


@dataclass(kw_only=True)
class StoredSave:
    draft: Draft
    about: Referent
    created: bool
    promoted: bool
    plan: work.JobPlan
    outcome: Outcome
    # Whether it states a property or a relation that its last version did not. An import then counts it as updated.
    states_more: bool
    job: Job | None = None


def store_all(ledger: Ledger, drafts: Sequence[Draft], has_model: bool) -> list[StoredSave | KithError]:
    versions = _preload(ledger, drafts)
    results: list[StoredSave | KithError] = []
    with ledger.pipelined() as send_staged:
        for draft in drafts:
            try:
                results.append(_store(ledger, versions, draft, has_model))
            except KithError as error:
                results.append(error)
            send_staged()
    saves = [result for result in results if isinstance(result, StoredSave)]
    changed = ledger.changed_records()
    for save in saves:
        # A record with nothing but a name and keys has no description to embed.
        is_bare = (save.created or save.promoted) and not save.outcome.properties
        if save.about.record.id in changed and not is_bare:
            save.plan.steps.setdefault("embed", set()).add(save.about.record.id)
    for save, job in zip(saves, work.enqueue(ledger, [save.plan for save in saves]), strict=True):
        save.job = job
    return results


def _preload(ledger: Ledger, drafts: Sequence[Draft]) -> SaveVersions:
    """Reads all that the drafts may need, in a number of statements that does not grow with them."""
    ledger.records.prepare(
        [draft.party for draft in drafts],
        [(draft.party, claim) for draft in drafts for claim in draft.relations],
    )
    candidates = [
        (record.id, draft)
        for draft in drafts
        for record in ledger.records.candidates(draft.party)
        if not record.is_stub
    ]
    versions = SaveVersions(ledger, ((record_id, draft.digest) for record_id, draft in candidates))
    ledger.assertions.load(
        {source.id for record_id, draft in candidates for source in versions.predecessors(record_id, draft)}
    )
    return versions


def _store(ledger: Ledger, versions: SaveVersions, draft: Draft, has_model: bool) -> StoredSave:
    records, save = ledger.records, draft.save
    by_id = records.by_id(draft.party.record_id)
    record_type = draft.party.type or (by_id.type if by_id else draft.default_type)
    party = draft.about(record_type)
    claims = draft.claims(record_type, ledger.registry)
    removed = draft.removed(record_type, ledger.registry.settings.phone_region)
    context = ResolutionContext(
        _employer(ledger, claims) if record_type == CONTACT else Employer(), removed=removed
    )
    resolution = records.find(party, context)

    # Every check that can refuse the save is above, so a refused save has staged nothing.
    created = not resolution.record or resolution.record.removed
    about = records.get_or_create(party, resolution, context)
    promoted = about.record.is_stub and not created
    about.record.employer = context.employer or about.record.employer
    records.promote(about.record)
    draft.warnings += resolution.warnings

    now = ledger.next_time()
    placement = versions.place(about, draft, now)
    source, previous, outcome = placement.source, placement.follows, Outcome(dropped=draft.dropped)
    records.attribute_merges(source.id)
    plan = work.JobPlan(
        kind="save", source=source, text=placement.text_version, new=placement.new, record_id=about.record.id
    )
    states_more = placement.new and not (previous and ledger.assertions.states_all(previous.id, claims))
    if previous and draft.keeps_left_out:
        claims += ledger.assertions.left_out(previous.id, claims, save.valid_from, save.valid_to)
    if placement.takes_effect:
        _store_keys(ledger, draft, placement, about, resolution, removed, min(save.timestamp or now, now))
        if placement.new and placement.text_version is source:
            ledger.memories.add_all(source.id, "passage", draft.passages)
        if previous:
            ledger.assertions.carry_over(previous.id, source.id, claims)
        ledger.assertions.add(source.id, [about], claims, outcome)
        plan.add_steps(ledger, draft.switches, {claim.predicate for claim in claims}, has_model=has_model)
    return StoredSave(
        draft=draft,
        about=about,
        created=created,
        promoted=promoted,
        plan=plan,
        outcome=outcome,
        states_more=states_more,
    )


def _store_keys(
    ledger: Ledger,
    draft: Draft,
    placement: Placement,
    about: Referent,
    resolution: Resolution,
    removed: Sequence[Key],
    at: datetime,
) -> None:
    """A sync that repeats its last version changes no key or name, so that it undoes no correction."""
    records, source, name = ledger.records, placement.source, draft.party.name
    unchanged = bool(draft.save.external_id) and not placement.new
    aliases = [make_name(alias, resolution.type) for alias in draft.save.aliases if not is_filler(alias)]
    given_up = {(key.kind, key.key) for key in removed}
    given = [key for _, key in resolution.moves] if unchanged else [*resolution.keys, *aliases]
    for key in given:
        if (key.kind, key.key) not in given_up:
            records.add_key(about, key, source.id)
    if name and not unchanged and not (placement.follows and placement.follows.name == name):
        records.set_name(about, name, source.id, at)
    for key in () if unchanged else removed:
        records.remove_key(about.record, key, source.id)
    for holder, key in resolution.moves:
        records.remove_key(holder, key, source.id)


def _employer(ledger: Ledger, claims: Sequence[Claim]) -> Employer:
    employer = Employer()
    for claim in claims:
        if claim.target and claim.predicate == WORKS_AT:
            company = ledger.records.by_id(claim.target.record_id)
            employer |= employer_from(company.keys if company else search_keys(claim.target))
        elif isinstance(claim.value, str) and not is_filler(claim.value):
            if claim.predicate == COMPANY_NAME:
                employer |= Employer(names=frozenset([claim.value]))
            elif claim.predicate == COMPANY_DOMAIN:
                employer |= Employer(domains=frozenset([claim.value.lower()]))
    return employer


def _store_and_reply(ledger: Ledger, drafts: Sequence[Draft], has_model: bool) -> list[SaveReply | KithError]:
    results = store_all(ledger, drafts, has_model)
    saves = [result for result in results if isinstance(result, StoredSave)]
    replies = (
        SaveReply(
            save_id=save.plan.source.public_id,
            record_id=save.about.record.id,
            created=save.created,
            promoted=save.promoted,
            edges=edges,
            dropped=[Dropped(reason=drop.reason, detail=drop.detail) for drop in save.outcome.dropped],
            warnings=save.draft.warnings,
            job=save.job,
        )
        for save, edges in zip(saves, declared_edges(ledger, [save.outcome for save in saves]), strict=True)
    )
    return [result if isinstance(result, KithError) else next(replies) for result in results]


def _weight(save: Save) -> int:
    """A rough count of the work: 2 for any save, and 1 for each four entries and each 400 characters."""
    entries = (save.relations, save.properties, save.aliases, save.remove_identities)
    return 2 + sum(map(len, entries)) // 4 + (len(save.content or "") + length_of(save.properties)) // 400


SAVES = BatchKind(SaveReply, _weight, make_draft, _store_and_reply)
