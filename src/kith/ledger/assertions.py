"""Turns claims into assertions, whatever their channel, and runs the org's rules over them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from kith.domain.claims import ARCHIVED, DESCRIPTION, Claim, Drop
from kith.domain.identity.keys import Party
from kith.domain.rules import infer, still_follows
from kith.errors import Invalid, KithError
from kith.ledger import departures
from kith.ledger.assertion_rows import ASSERTION_COLUMNS, AssertionRow, Statement, held_by, party_from_json
from kith.ledger.claim_ends import ClaimEnd, ClaimEnds, is_new
from kith.ledger.directory import Directory, Referent
from kith.ledger.sources import SourceVersion
from kith.ledger.transaction import Transaction

_HELD = f"""
    SELECT s.id AS version_id, s.observed_at, CASE WHEN s.external_id IS NOT NULL THEN s.public_id END, s.until, a.*
    FROM sources s LEFT JOIN LATERAL (SELECT {ASSERTION_COLUMNS} FROM ({held_by("s")}) held
        WHERE NOT stated OR dismissed_at IS NULL) a ON TRUE
    WHERE s.scope_id = :scope AND s.id = ANY(CAST(:ids AS bigint[])) ORDER BY a.id
"""


# A subject's id and a statement. A source holds one assertion at most for each.
_RowKey = tuple[str, Statement]


class _SourceSpan(NamedTuple):
    """The time for which a version of a save is the latest. Any other source has only a start."""

    observed_at: datetime
    series: str | None
    until: datetime | None


@dataclass
class Outcome:
    """What became of one source's claims."""

    # The assertions for the edges that were claimed, whether new or not.
    edge_assertions: list[int] = field(default_factory=list)
    edges: int = 0
    properties: int = 0
    stubs: int = 0
    dropped: list[Drop] = field(default_factory=list)


class AssertionWriter:
    """Writes what a source claims, once: a claim that the source already holds is left as it is."""

    def __init__(self, tx: Transaction, directory: Directory) -> None:
        self._tx = tx
        self._directory = directory
        self._ends = ClaimEnds(tx, directory)
        # By source. The versions of a save share the rows that they all state.
        self._rows: dict[int, dict[_RowKey, AssertionRow]] = defaultdict(dict)
        self._spans: dict[int, _SourceSpan] = {}
        # The new assertions in which a text says that somebody has left a company.
        self._departures: list[AssertionRow] = []

    def load(self, source_ids: Collection[int]) -> None:
        """Reads the assertions of stored sources. The other methods know only of those that were loaded."""
        if not source_ids:
            return
        shared: dict[int, AssertionRow] = {}
        for found in self._tx.fetch(_HELD, ids=list(source_ids)):
            self._spans[found.version_id] = _SourceSpan(*found[1:4])
            if found.id:
                row = shared.setdefault(found.id, AssertionRow(*found[4:]))
                self._rows[found.version_id][row.subject_id, row.statement] = row

    def begin(self, source: SourceVersion) -> None:
        """Call it for a new version of a save, before it is given any claim."""
        self._spans[source.id] = _SourceSpan(source.observed_at, source.series, source.until)

    def of_source(self, source_id: int) -> list[AssertionRow]:
        return list(self._rows[source_id].values())

    def states_all(self, source_id: int, claims: Iterable[Claim]) -> bool:
        statements = {statement for _, statement in self._rows[source_id]}
        return all(AssertionRow.of(source_id, claim).statement in statements for claim in claims)

    def left_out(self, source_id: int, claims: Iterable[Claim]) -> list[Claim]:
        """The properties that the source declared and these claims lack, and likewise the edges, by target."""
        given = {_topic(claim) for claim in claims}
        declared = (
            Claim(
                row.predicate,
                "declared",
                is_edge=row.is_edge,
                target=party_from_json(*row.value) if row.is_edge else None,
                value=None if row.is_edge else row.value,
                label=row.label,
                stated=True,
            )
            for row in self.of_source(source_id)
            if (row.channel, row.stance) == ("declared", "holds")
        )
        return [claim for claim in declared if _topic(claim) not in given]

    def carry_over(
        self,
        previous: SourceVersion,
        source: SourceVersion,
        claims: Sequence[Claim] | None,
        later: Sequence[SourceVersion],
    ) -> None:
        """Lets a new version keep the assertions of the one before that it states unchanged, and ends the others.

        It keeps rules' edges too, so that they do not lapse while its rules wait. With no `claims`, it keeps all.
        `later` are the versions after it, where it has come late.
        """
        self.begin(previous)
        by_statement = {AssertionRow.of(source.id, claim).statement: claim for claim in claims or ()}
        properties = {claim.predicate: claim for claim in claims or () if not claim.is_edge}
        values = {name: claim.value for name, claim in properties.items()}

        def new_columns(row: AssertionRow, statement: Statement) -> dict[str, Any] | None:
            """The columns that the new version gives the assertion, or None if it no longer states it."""
            if claims is None:
                return {}
            if claim := by_statement.get(statement):
                return {"confidence": claim.confidence}
            if row.via and still_follows(row.value, values):
                read = properties[row.via]
                return {"valid_from": read.valid_from, "valid_to": read.valid_to}
            return None

        for key, row in list(self._rows[previous.id].items()):
            if not row.series:
                continue
            columns = new_columns(row, key[1])
            goes_on = row.last_source_id != previous.id
            if goes_on and columns is not None and columns.items() <= vars(row).items():
                self._rows[source.id][key] = row
                continue
            if goes_on and later:
                self._resume(row, key, later)
            row.last_source_id, row.until = previous.id, source.observed_at
            self._tx.update("assertions", row.id, last_source_id=row.last_source_id, until=row.until)
            row.mark_dirty(self._tx, None if later or row.valid_from else row.until)
            if columns is not None:
                # A copy keeps the record that a name was resolved to.
                self.insert(replace(row, source_id=source.id, **columns))

    def _resume(self, row: AssertionRow, key: _RowKey, later: Sequence[SourceVersion]) -> None:
        """A late version interrupts an assertion. The versions after it get a copy, as known since they came."""
        rest = replace(row, source_id=later[0].id)
        rest.insert(self._tx, recorded_at=later[0].recorded_at)
        for version in later:
            if self._rows[version.id].get(key) is row:
                self._rows[version.id][key] = rest

    def add(
        self, source_id: int, about: Sequence[Referent], claims: Iterable[Claim], outcome: Outcome
    ) -> None:
        """`about` is the record that the source was saved on, or those that a document is linked to."""
        for claim in claims:
            if not about and not claim.subject:
                detail = f"{claim.predicate}: give fromRecordId, fromIdentity or a known record in recordIds."
                outcome.dropped.append(Drop("no_subject", detail))
            owners: Sequence[Referent | None] = [next(iter(about), None)] if claim.subject else about
            for owner in owners:
                try:
                    self._add(source_id, owner, claim, outcome)
                except KithError as error:
                    outcome.dropped.append(Drop(error.code, f"{claim.predicate}: {error.detail}"))

    def resolve_mention(
        self, source_id: int, about: Sequence[Referent], party: Party, outcome: Outcome
    ) -> Referent | None:
        """The record that a text names, made a stub where there is none."""
        try:
            end = self._ends.look_up(source_id, party, next(iter(about), None))
        except KithError as error:
            outcome.dropped.append(Drop(error.code, error.detail))
            return None
        return self._materialise(end, source_id, outcome)

    def run_rules(self, outcomes: Mapping[int, Outcome]) -> None:
        """Adds the edges that the org's rules draw from the properties of these sources, given by id."""
        properties = self._properties_with_rules(sorted(outcomes))
        self._directory.load(subject for _, subject in properties)
        edges: dict[int, list[Claim]] = defaultdict(list)
        for (source_id, subject), claims in properties.items():
            if record := self._directory.by_id(subject.record_id):
                inferred, dropped = infer(claims, record.type, self._tx.registry)
                # A name that was declared beside a key means that key's record, whatever it is called now.
                keyed = self._names_declared_with_keys(source_id)
                named = [row.object_id for row in self.of_source(source_id) if row.object_id]
                edges[source_id] += [
                    self._ends.with_known_person(source_id, record, edge, named)
                    for edge in inferred
                    if not (edge.target and (edge.predicate, edge.target.name) in keyed)
                ]
                outcomes[source_id].dropped += dropped
        if edges:
            self._directory.prepare(
                (), [(None, claim) for claims in edges.values() for claim in claims], inferred=True
            )
        for source_id, claims in edges.items():
            self.add(source_id, (), claims, outcomes[source_id])

    def finish(self) -> None:
        """Ends the `works_at` edge of each person who has left a company, whichever source made that edge."""
        for row in self._departures:
            self._tx.flush()
            person = self._directory.by_id(row.subject_id)
            if person and (edge := departures.ended_edge(self._tx, row, person.id)):
                self.insert(edge)
        self._departures = []

    def _properties_with_rules(self, source_ids: Iterable[int]) -> dict[tuple[int, Party], list[Claim]]:
        """As claims, by source and subject."""
        with_rules = self._tx.registry.rules_by_property()
        properties: dict[tuple[int, Party], list[Claim]] = defaultdict(list)
        for source_id, row in ((id_, row) for id_ in source_ids for row in self.of_source(id_)):
            if not row.is_edge and row.predicate in with_rules:
                subject = Party(record_id=row.given_subject_id)
                claim = Claim(
                    row.predicate,
                    row.channel,
                    subject=subject,
                    value=row.value,
                    stance=row.stance,
                    valid_from=row.valid_from,
                    valid_to=row.valid_to,
                    confidence=row.confidence,
                    quote=row.quote,
                    memory_id=row.memory_id,
                    stated=row.stated,
                )
                properties[source_id, subject].append(claim)
        return properties

    def _names_declared_with_keys(self, source_id: int) -> set[tuple[str, str]]:
        """The relation type and the name of each target that the source declared by both name and key."""
        declared = (row for row in self.of_source(source_id) if row.is_edge and row.channel == "declared")
        targets = ((row.predicate, party_from_json(*row.value)) for row in declared if row.value)
        return {(predicate, target.name) for predicate, target in targets if target.name and target.keys}

    def _add(self, source_id: int, about: Referent | None, claim: Claim, outcome: Outcome) -> None:
        relation = self._tx.registry.relation_types.get(claim.predicate) if claim.is_edge else None
        if claim.is_edge and relation is None:
            raise Invalid("unknown_relation_type", "The registry has no such relation type.")
        start = self._ends.look_up(
            source_id, claim.subject, about, claim, relation.from_types if relation else ()
        )
        row = AssertionRow.of(source_id, claim)
        stored, statement = self._rows[source_id], row.statement
        if isinstance(start, Referent) and (same := stored.get((start.record.id, statement))):
            if claim.is_edge and claim.channel == "declared":
                # The reply shows the edge, and only a fold says which that is.
                outcome.edge_assertions.append(same.id)
                same.mark_dirty(self._tx)
            return
        target = None
        if relation and (claim.target or not claim.via):
            target = self._ends.look_up_target(source_id, claim, relation, about, start)
        if claim.stance == "ended" and not claim.stated and any(is_new(end) for end in (start, target)):
            if claim.via or not claim.is_edge:
                raise Invalid("unknown_record", "It is said to have ended, but no such record is known.")
            # There is no edge to end, so store one that held until then. It gets no memory, because the
            # memory that tells of the end must not go out of date with the edge.
            until = claim.valid_from or self._spans[source_id].observed_at
            held = replace(claim, stance="holds", valid_from=None, valid_to=until, memory_id=None)
            self._add(source_id, about, held, outcome)
            return
        self._set_ends(row, start, target, outcome)
        if (row.subject_id, statement) not in stored:
            self.insert(row, statement)
            if departures.is_departure(row):
                self._departures.append(row)
            outcome.edges += claim.is_edge and claim.stance == "holds"
            outcome.properties += not claim.is_edge and claim.predicate not in (DESCRIPTION, ARCHIVED)
        if claim.is_edge:
            outcome.edge_assertions.append(stored[row.subject_id, statement].id)

    def _set_ends(
        self, row: AssertionRow, start: ClaimEnd, target: ClaimEnd | None, outcome: Outcome
    ) -> None:
        subject = self._materialise(start, row.source_id, outcome)
        row.subject_id, row.given_subject_id = subject.record.id, subject.given_id
        if row.predicate == ARCHIVED and not (self._spans[row.source_id].series and _is_duplicate(subject)):
            # The fold ignores the archiving of a record that was merged in, so this one is given to the survivor.
            # Not so for the sync of a duplicate, whose end says nothing about the survivor.
            row.given_subject_id = subject.record.id
        if target:
            end = self._materialise(target, row.source_id, outcome)
            row.object_id, row.given_object_id = end.record.id, end.given_id

    def _materialise(self, end: ClaimEnd, source_id: int, outcome: Outcome) -> Referent:
        outcome.stubs += is_new(end)
        return self._ends.materialise(end, source_id)

    def insert(self, row: AssertionRow, statement: Statement | None = None) -> None:
        """Adds an assertion whose ends are resolved to its source. Give its `statement` if that is at hand."""
        since = None
        if span := self._spans.get(row.source_id):
            if row.stated and span.series:
                row.series, row.until = span.series, span.until
                row.last_source_id = row.source_id if span.until else None
            since = min(span.observed_at, row.valid_from or row.valid_to or span.observed_at)
        row.insert(self._tx, since=since)
        self._rows[row.source_id][row.subject_id, statement or row.statement] = row


def _topic(claim: Claim) -> str:
    """The property, or the relation and its target, whatever the claim says of it."""
    target = claim.target
    return repr((claim.predicate, target and (target.type, [key.key for key in target.keys] or target.name)))


def _is_duplicate(referent: Referent) -> bool:
    """Whether it and the record that it was merged into have keys of one kind, as two rows of one CRM do."""
    record = referent.record
    own, survivors = (
        {key.kind for key, held in record.keys.items() if held.given_record_id == given_id}
        for given_id in (referent.given_id, record.id)
    )
    return bool((own & survivors) - {"name"})
