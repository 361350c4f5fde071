"""Stores saves: each one's record, source, text, stated claims and job, in one transaction."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from kith.domain.claims import Claim
from kith.domain.identity.employers import COMPANY_DOMAIN, COMPANY_NAME, WORKS_AT, Employer, employer_from
from kith.domain.identity.keys import Key, is_filler, make_name
from kith.domain.identity.resolution import Resolution, ResolutionContext
from kith.domain.registry import CONTACT
from kith.errors import KithError
from kith.ledger import lookup, sources
from kith.ledger.assertions import Asserter, Outcome
from kith.ledger.directory import Directory, Referent
from kith.ledger.facts import Folded, settle
from kith.ledger.transaction import Transaction
from kith.saves import work
from kith.saves.batches import BatchKind, declared_edges
from kith.saves.drafts import Draft, draft, length_of
from kith.saves.versions import Placed, Versions
from kith.schemas.base import Dropped
from kith.schemas.jobs import Job
from kith.schemas.saves import Save, SaveReply


@dataclass
class Stored:
    draft: Draft
    about: Referent
    created: bool
    promoted: bool
    work: work.Work
    outcome: Outcome
    # Whether it states a property or a relation that its last version did not.
    states_news: bool
    job: Job | None = None


class _Chunk:
    def __init__(self, tx: Transaction, drafts: Sequence[Draft], has_model: bool) -> None:
        self.tx = tx
        self.has_model = has_model
        self.directory = directory = Directory(tx)
        self.asserter = Asserter(directory)
        self.memories = sources.Memories(tx)
        directory.prepare(
            [one.party for one in drafts], [(one.party, claim) for one in drafts for claim in one.relations]
        )
        maybe = [
            (known.id, one)
            for one in drafts
            for known in directory.candidates(one.party)
            if not known.is_stub
        ]
        self.versions = Versions(tx, ((record_id, one.digest) for record_id, one in maybe))
        self.asserter.recall(
            {source.id for record_id, one in maybe for source in self.versions.likely(record_id, one)}
        )

    def store(self, one: Draft) -> Stored:
        tx, directory = self.tx, self.directory
        anchor = directory.by_id(one.party.record_id)
        record_type = one.party.type or (anchor.type if anchor else one.default_type)
        party = one.about(record_type)
        claims = one.claims(record_type, tx.registry)
        removed = one.removed(record_type, tx.registry.settings.phone_region)
        context = ResolutionContext(
            self._employer(claims) if record_type == CONTACT else Employer(), removed=removed
        )
        choice = directory.find(party, context)

        # Nothing below refuses the save, so a refused one leaves nothing behind.
        created = not choice.record or choice.record.removed
        about = directory.adopt(party, choice, context)
        promoted = about.record.is_stub and not created
        about.record.employer = context.employer or about.record.employer
        directory.promote(about.record)
        one.warnings += choice.warnings
        now = tx.tick()
        placed = self.versions.place(about, one, now)
        directory.credit(placed.source.id)
        source, outcome = placed.source, Outcome(dropped=one.dropped)
        planned = work.Work("save", source, placed.text, placed.new, about.record.id)
        news = placed.new and not (placed.follows and self.asserter.holds_all(placed.follows.id, claims))
        if placed.follows and one.keeps_left_out:
            claims += self.asserter.left_out(
                placed.follows.id, claims, one.save.valid_from, one.save.valid_to
            )
        if placed.counts:
            self._identify(one, placed, about, choice, removed, min(one.save.timestamp or now, now))
            self._state(one, placed, about, claims, outcome)
            planned.plan(tx, one.switches, {claim.predicate for claim in claims}, has_model=self.has_model)
        return Stored(one, about, created, promoted, planned, outcome, news)

    def _identify(
        self,
        one: Draft,
        placed: Placed,
        about: Referent,
        choice: Resolution,
        removed: Sequence[Key],
        at: datetime,
    ) -> None:
        """What a synced save repeats from its last version undoes no correction."""
        directory, source, name = self.directory, placed.source, one.party.name
        unchanged = bool(one.save.external_id) and not placed.new
        aliases = [make_name(alias, choice.type) for alias in one.save.aliases if not is_filler(alias)]
        given_up = {key[:2] for key in removed}
        for key in [key for _, key in choice.moves] if unchanged else [*choice.keys, *aliases]:
            if key[:2] not in given_up:
                directory.give(about, key, source.id)
        if name and not unchanged and not (placed.follows and placed.follows.name == name):
            directory.name(about, name, source.id, at)
        for key in () if unchanged else removed:
            directory.take(about.record, key, source.id)
        for holder, key in choice.moves:
            directory.take(holder, key, source.id)

    def _state(
        self, one: Draft, placed: Placed, about: Referent, claims: list[Claim], outcome: Outcome
    ) -> None:
        source = placed.source
        if placed.new and placed.text is source:
            self.memories.add_all(source.id, "passage", one.pieces)
        if placed.follows:
            self.asserter.carry_over(placed.follows.id, source.id, claims)
        self.asserter.write(source.id, [about], claims, outcome)

    def _employer(self, claims: Sequence[Claim]) -> Employer:
        employer = Employer()
        for claim in claims:
            if claim.target and claim.predicate == WORKS_AT:
                known = self.directory.by_id(claim.target.record_id)
                employer |= employer_from(known.keys if known else lookup.search_keys(claim.target))
            elif isinstance(claim.value, str) and not is_filler(claim.value):
                if claim.predicate == COMPANY_NAME:
                    employer |= Employer(names=frozenset([claim.value]))
                elif claim.predicate == COMPANY_DOMAIN:
                    employer |= Employer(domains=frozenset([claim.value.lower()]))
        return employer


def store_all(
    tx: Transaction, drafts: Sequence[Draft], has_model: bool, queues: set[str]
) -> tuple[list[Stored | KithError], Folded]:
    """Adds to `queues` those that it gave work."""
    chunk = _Chunk(tx, drafts, has_model)
    results: list[Stored | KithError] = []
    with tx.writing_ahead() as write_ahead:
        for one in drafts:
            try:
                results.append(chunk.store(one))
            except KithError as error:
                results.append(error)
            write_ahead()
    stored = [one for one in results if isinstance(one, Stored)]
    chunk.directory.flush()
    chunk.memories.index()
    sources.touch(tx, [source.id for source in chunk.versions.retimed])
    sources.loosen(tx, chunk.versions.withdrawn)
    folded = settle(tx)
    chunk.versions.compact(folded.turns)
    for saved in stored:
        record = saved.about.record
        # A record with nothing but a name and keys has no description.
        if record.id in tx.described and (saved.outcome.properties or not (saved.created or saved.promoted)):
            saved.work.steps.setdefault("embed", set()).add(record.id)
    for saved, job in zip(stored, work.stage(tx, [one.work for one in stored], queues), strict=True):
        saved.job = job
    tx.flush()
    return results, folded


def _accept(
    tx: Transaction, drafts: Sequence[Draft], has_model: bool, queues: set[str]
) -> list[SaveReply | KithError]:
    results, folded = store_all(tx, drafts, has_model, queues)
    stored = [one for one in results if isinstance(one, Stored)]
    edges = declared_edges(tx, folded, [one.outcome for one in stored])
    replies = (
        SaveReply(
            save_id=one.work.source.public_id,
            record_id=one.about.record.id,
            created=one.created,
            promoted=one.promoted,
            edges=declared,
            dropped=[Dropped(reason=drop.reason, detail=drop.detail) for drop in one.outcome.dropped],
            warnings=one.draft.warnings,
            job=one.job,
        )
        for one, declared in zip(stored, edges, strict=True)
    )
    return [one if isinstance(one, KithError) else next(replies) for one in results]


def _weight(save: Save) -> int:
    entries = (save.relations, save.properties, save.aliases, save.remove_identities)
    return 2 + sum(map(len, entries)) // 4 + (len(save.content or "") + length_of(save.properties)) // 400


SAVES = BatchKind(SaveReply, _weight, draft, _accept)
