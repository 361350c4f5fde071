"""Stores saves: each one's record, source, text, stated claims and job."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from kith.db.together import together
from kith.domain.claims import Claim, field_of
from kith.domain.identity.employers import COMPANY_DOMAIN, COMPANY_NAME, WORKS_AT, Employer, employer_from
from kith.domain.identity.keys import Key, Party, is_filler, search_keys
from kith.domain.identity.owners import describe_a_customer
from kith.domain.identity.resolution import Resolution, ResolutionContext
from kith.domain.registry import CONTACT
from kith.errors import KithError
from kith.ledger.assertions import Outcome
from kith.ledger.directory import Referent
from kith.ledger.writer import Ledger
from kith.saves import work
from kith.saves.conversations import ChatHistories
from kith.saves.drafts import ChatDraft, Draft
from kith.saves.erased import ErasedRecords
from kith.saves.identities import store_identities
from kith.saves.versions import Placement, SaveVersions
from kith.schemas.jobs import Job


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
    # The properties and relation types of which it has ended a value or an edge, once for each.
    ended: list[str]
    linked: list[Referent]
    job: Job | None = None
    # For a save with `messages`, by position: the new turns, and the saveIds of the turns that were sent again.
    new_turns: dict[int, "StoredSave"] = field(default_factory=dict)
    resent_turns: dict[int, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class _Subject:
    """The record that a save turned out to be about, and what the save does to it."""

    about: Referent
    resolution: Resolution
    removed_keys: list[Key]
    created: bool
    promoted: bool


def store_all(ledger: Ledger, drafts: Sequence[Draft], has_model: bool) -> list[StoredSave | KithError]:
    writer = _SaveWriter(ledger, drafts, has_model)
    results: list[StoredSave | KithError] = []
    with ledger.pipelined() as send_staged:
        for draft in drafts:
            try:
                results.append(writer.store(draft))
            except KithError as error:
                results.append(error)
            send_staged()
    saves = [result for result in results if isinstance(result, StoredSave)]
    _end_displaced_properties(ledger, saves)
    _enqueue_jobs(ledger, saves)
    return results


def _end_displaced_properties(ledger: Ledger, saves: Sequence[StoredSave]) -> None:
    """A declared relation ends the property from which a rule drew a rival edge.

    Only an undated save does that, because what dated saves say must not depend on their order of arrival.
    """
    rule_relations = {rule.relation_type for rule in ledger.registry.rules.values()}
    ledger.end_displaced_properties(
        [
            assertion_id
            for save in saves
            if save.states_more
            and not (save.created or save.draft.save.timestamp)
            and any(claim.predicate in rule_relations for claim in save.draft.relations)
            for assertion_id in save.outcome.edge_assertions
        ]
    )


def _enqueue_jobs(ledger: Ledger, saves: Sequence[StoredSave]) -> None:
    changed = ledger.changed_records()
    parts = []
    for save in saves:
        # A record with nothing but a name and keys has no description to embed.
        is_bare = (save.created or save.promoted) and not save.outcome.properties
        if save.about.record.id in changed and not is_bare:
            save.plan.steps.setdefault("embed", set()).add(save.about.record.id)
        parts += [save, *(turn for turn in save.new_turns.values() if turn is not save)]
    for part, job in zip(parts, work.enqueue(ledger, [part.plan for part in parts]), strict=True):
        part.job = job


class _SaveWriter:
    def __init__(self, ledger: Ledger, drafts: Sequence[Draft], has_model: bool) -> None:
        """Reads all that the drafts may need, in a number of statements that does not grow with them."""
        self._ledger, self._has_model = ledger, has_model
        ledger.records.prepare(
            [party for draft in drafts for party in (draft.party, *draft.links)],
            [(draft.party, claim) for draft in drafts for claim in draft.relations],
        )
        candidates = [
            (record.id, draft)
            for draft in drafts
            for record in ledger.records.candidates(draft.party)
            if not record.is_stub or draft.attachment_type
        ]
        self._versions, self._chats, self._erased = together(
            lambda: SaveVersions(ledger, drafts, candidates),
            lambda: ChatHistories(ledger, drafts),
            lambda: ErasedRecords(ledger, drafts),
        )
        stated_without_rules = [
            (record_id, name)
            for record_id, draft in candidates
            if work.RULES not in draft.switches
            for name in (*draft.properties, *([COMPANY_DOMAIN] if draft.save.website_url else []))
        ]
        self._rule_history = work.RuleHistory(ledger, stated_without_rules)

    def store(self, draft: Draft) -> StoredSave:
        self._erased.redact(draft)
        by_id = self._ledger.records.by_id(draft.party.record_id)
        record_type = draft.party.type or (by_id.type if by_id else draft.default_type)
        party = draft.party_as(record_type)
        claims = draft.claims(record_type, self._ledger.registry)
        subject = self._resolve(draft, party, record_type, claims)
        if draft.chat is None:
            return self._store_source(subject, draft, claims)
        return self._store_chat(subject, draft, draft.chat, claims)

    def _resolve(self, draft: Draft, party: Party, record_type: str, claims: Sequence[Claim]) -> _Subject:
        ledger, records = self._ledger, self._ledger.records
        removed = draft.removed_keys(record_type, ledger.registry.settings.phone_region)
        context = ResolutionContext(
            _employer(ledger, claims) if record_type == CONTACT else Employer(),
            removed=removed,
            aliases=draft.save.aliases,
            at=draft.save.timestamp,
            as_customer=describe_a_customer(claims),
        )
        resolution = records.find(party, context)

        # Nothing from here on can refuse the save, so a refused save has staged nothing.
        created = not resolution.record or resolution.record.removed
        about = records.get_or_create(party, resolution, context)
        promoted = about.record.is_stub and not (created or draft.attachment_type)
        about.record.employer = context.employer or about.record.employer
        if not draft.attachment_type:
            records.promote(about.record)
        draft.warnings += resolution.warnings
        return _Subject(
            about=about, resolution=resolution, removed_keys=removed, created=created, promoted=promoted
        )

    def _store_chat(
        self, subject: _Subject, draft: Draft, chat: ChatDraft, claims: list[Claim]
    ) -> StoredSave:
        resent = self._chats.resent(subject.about.record.id, chat, draft.warnings)
        new = [turn for turn in chat.turns if turn.position not in resent]
        # What is stated beside the messages is a save of its own. With no new turn, that also carries the keys.
        own = None
        if claims or draft.dropped or draft.save.aliases or subject.removed_keys or not new:
            own = self._store_source(subject, draft, claims)
        turns = {turn.position: self._store_source(subject, turn.draft, [], is_new_turn=True) for turn in new}
        stored = own or turns[new[-1].position]
        stored.draft, stored.new_turns, stored.resent_turns = draft, turns, resent
        return stored

    def _store_source(
        self, subject: _Subject, draft: Draft, claims: list[Claim], *, is_new_turn: bool = False
    ) -> StoredSave:
        ledger, now = self._ledger, self._ledger.next_time()
        place = self._versions.add_turn if is_new_turn else self._versions.place
        placement = place(subject.about, draft, now)
        about, source, previous = placement.about, placement.source, placement.follows
        ledger.records.attribute_merges(source.id)
        at = min(draft.save.timestamp or now, now)
        store_identities(ledger, draft, placement, subject.resolution, subject.removed_keys, at)
        self._store_text(draft, placement)

        states_more = placement.new and not (previous and ledger.assertions.states_all(previous.id, claims))
        ended: list[str] = []
        if previous:
            kept, ended = self._left_out(draft, previous.id, claims)
            claims = claims + kept
            ledger.assertions.carry_over(previous, source, claims, placement.later)
        if not placement.new:
            claims = self._erased.still_stated(draft, source.id, claims)
        outcome = Outcome(dropped=draft.dropped)
        ledger.assertions.add(source.id, [about], claims, outcome)
        linked = self._store_links(draft, placement, outcome)

        predicates = {claim.predicate for claim in claims}
        self._rule_history.update(about.record.id, predicates, draft.switches)
        plan = work.JobPlan(
            kind="save",
            source=source,
            text=placement.text_version,
            new=placement.new,
            record_id=about.record.id,
        )
        plan.add_steps(ledger, draft.switches, predicates, has_model=self._has_model)
        return StoredSave(
            draft=draft,
            about=about,
            created=subject.created,
            promoted=subject.promoted,
            plan=plan,
            outcome=outcome,
            states_more=states_more,
            ended=ended,
            linked=linked,
        )

    def _store_text(self, draft: Draft, placement: Placement) -> None:
        memories, save, source = self._ledger.memories, draft.save, placement.source
        if placement.new and placement.text_version is source:
            memories.add_all(source.id, "passage", draft.passages)
            self._chats.add(placement.about.record.id, draft, source.public_id)
        # A sync that has not changed does not undo what was pinned or unpinned by hand.
        if save.pinned is not None and placement.text_version and (placement.new or not save.external_id):
            memories.pin_passages(placement.text_version.id, pinned=save.pinned)

    def _left_out(
        self, draft: Draft, previous_id: int, claims: Sequence[Claim]
    ) -> tuple[list[Claim], list[str]]:
        """Splits what an imported row no longer states into the claims to keep and the predicates that end."""
        kept, ended = [], []
        if draft.fields is not None:
            for claim in self._ledger.assertions.left_out(previous_id, claims):
                if field_of(claim.predicate, claim.target) in draft.fields:
                    ended.append(claim.predicate)
                else:
                    kept.append(
                        replace(claim, valid_from=draft.save.valid_from, valid_to=draft.save.valid_to)
                    )
        return kept, ended

    def _store_links(self, draft: Draft, placement: Placement, outcome: Outcome) -> list[Referent]:
        """Returns the other records that the source is linked to."""
        ledger, source_id = self._ledger, placement.source.id
        found = (ledger.assertions.resolve_mention(source_id, (), party, outcome) for party in draft.links)
        linked = list(filter(None, found))
        for record in [placement.about, *linked] if draft.attachment_type else linked:
            ledger.sources.link(source_id, record, "declared")
        return linked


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
