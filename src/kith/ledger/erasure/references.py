"""Finds a record's names and keys outside that record. It cuts the certain ones and lists the rest.

No index leads from a name to the values and texts that hold it in some form, so each table is read once.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from kith.db.sql import Row
from kith.domain.identity.forms import Certainty, Forms, folded_words
from kith.domain.identity.keys import Key, search_keys
from kith.domain.redaction import strings, without
from kith.domain.registry import COMPANY, CONTACT, DEAL, Rule
from kith.domain.rules import target_of
from kith.errors import Invalid
from kith.ledger.places import Place
from kith.ledger.transaction import Transaction
from kith.schemas.erasures import PlaceKind

_NO_PEOPLE = (COMPANY, DEAL)
_PERSONAL_KINDS = ("email", "linkedinUrl")

_IDENTITIES = """
    SELECT i.*, r.type, r.promoted_at IS NULL AS is_stub, r.removed_at IS NULL AS is_live FROM (
        SELECT id, record_id, kind, key, short_key, value FROM identities
        WHERE scope_id = :scope AND record_id <> :record
            AND (value ~ :pattern OR short_key || '' = ANY(CAST(:first_names AS text[]))) OFFSET 0) i,
    LATERAL (SELECT * FROM records WHERE scope_id = :scope AND id = i.record_id LIMIT 1) r ORDER BY i.id
"""
# A declared edge's value is its target, which is another record. A rule's edge has a copy of what the rule read.
_ASSERTIONS = """
    SELECT a.*, s.public_id, s.kind FROM (
        SELECT id, source_id, subject_id, predicate, is_edge, object_id, via, value, label FROM assertions
        WHERE scope_id = :scope AND (label ~ :pattern OR ((via IS NOT NULL OR NOT is_edge)
            AND (CAST(value AS text) ~ :pattern OR subject_id || '' = ANY(CAST(:readers AS text[]))))) OFFSET 0) a,
    LATERAL (SELECT public_id, kind FROM sources WHERE scope_id = :scope AND id = a.source_id LIMIT 1) s
    ORDER BY a.id
"""
_SOURCES = """
    SELECT id, public_id, record_id, content, speaker, tags, external_id, conversation_id, metadata,
        CASE WHEN kind = 'document' THEN name END AS name
    FROM sources WHERE scope_id = :scope AND record_id IS DISTINCT FROM :record AND (
        speaker ~ :speakers
        OR concat_ws(' ', content, name, tags, external_id, conversation_id, metadata) ~ :pattern)
    ORDER BY id
"""
_MEMORIES = """
    SELECT m.* FROM unnest(CAST(:ids AS bigint[])) AS wanted, LATERAL (
        SELECT id, source_id, concat_ws(chr(10), heading, text) AS text FROM memories
        WHERE scope_id = :scope AND source_id = wanted OFFSET 0) m
"""


class DeletedAssertion(NamedTuple):
    """An assertion that had the erased record at one end."""

    subject_id: str
    predicate: str
    is_edge: bool
    object_id: str | None
    source_id: int
    via: str | None
    value: Any


class _RuleInput(NamedTuple):
    """A property value from which a rule may draw an edge."""

    subject_id: str
    property: str
    value: str


# For each value, the sources in which a rule drew an edge from it.
_RuleInputs = dict[_RuleInput, set[int]]


@dataclass
class Findings:
    # The places that the record was cut from, and those that may still name it.
    taken: list[Place] = field(default_factory=list)
    left: list[Place] = field(default_factory=list)
    # The sources whose text the record said, those that lost a value or a label, and those that may name it.
    spoken: set[int] = field(default_factory=set)
    cut: set[int] = field(default_factory=set)
    naming: set[int] = field(default_factory=set)
    # The assertions whose value was nothing but the record.
    emptied: list[int] = field(default_factory=list)


class References:
    def __init__(
        self,
        tx: Transaction,
        record_id: str,
        record_type: str,
        keys: Sequence[Key],
        deleted: Sequence[DeletedAssertion],
    ) -> None:
        self._tx, self._type, self._keys = tx, record_type, {key[:2] for key in keys}
        self._is_person = record_type == CONTACT or (
            record_type not in _NO_PEOPLE and any(key.kind == "email" for key in keys)
        )
        self.forms = Forms(keys, tx.registry.settings.phone_region, is_person=self._is_person)
        self._params = {"record": record_id, "pattern": self.forms.pattern}
        self._first_names = {key.key.split()[0] for key in keys if key.kind == "name" and key.key}
        pointing = [row for row in deleted if row.object_id == record_id]
        self._linked = {(row.subject_id, row.predicate) for row in pointing}
        self._neighbours = {end for row in deleted for end in (row.subject_id, row.object_id)}
        # The values from which rules drew edges to the record.
        self._inputs = _rule_inputs(pointing)
        self._rules = tx.registry.rules_by_property()
        # For each key, the types of the other records that have it or had it.
        self._rivals: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._shares_first_name = False
        self._found = Findings()

    def find_and_cut(self) -> Findings:
        """Cuts values and labels. The caller erases what is `emptied` or `spoken`."""
        self._find_rivals()
        self._erase_from_assertions()
        self._find_in_sources()
        self._tx.flush()
        return self._found

    def _find_rivals(self) -> None:
        listed: dict[str, int] = {}
        for row in self._tx.fetch(_IDENTITIES, **self._params, first_names=list(self._first_names)):
            self._shares_first_name |= row.is_live and row.short_key in self._first_names
            occurrences = [
                match for match in self.forms.find(row.value) if match.certainty >= Certainty.LOOSE
            ]
            if row.kind != "name":
                shared = {(row.kind, row.key)} & self._keys
                is_listed = bool(shared) and row.kind in _PERSONAL_KINDS
            else:
                may_be_namesake = row.type == self._type or (self._is_person and row.type not in _NO_PEOPLE)
                whole = [
                    match for match in occurrences if match.end - match.start >= len(row.value.strip(" ."))
                ]
                shared = ({match.key[:2] for match in whole} | {("name", row.key)}) & self._keys
                shared = shared if may_be_namesake else set()
                # A namesake with saves of its own is somebody else. A stub may be the same.
                is_listed = bool(occurrences) and (row.is_stub or not shared or row.type != self._type)
            for key in shared if row.is_live else ():
                self._rivals[key].add(row.type)
            if is_listed:
                listed.setdefault(row.record_id, row.id)
        self._found.left += [Place("record", identity_id) for identity_id in listed.values()]

    def _is_unambiguous(self, key: Key) -> bool:
        """Whether the key means the record wherever it appears. A deal's name or website may mean anything."""
        if self._rivals.get(key[:2]):
            return False
        if key.kind == "name":
            return self._is_person and len(folded_words(key.value)) > 1
        return key.kind != "websiteUrl" or self._type == COMPANY

    def _redacted(self, value: Any) -> Any:
        return without(value, partial(self.forms.spans, is_sure=self._is_unambiguous))

    def _erase_from_assertions(self) -> None:
        tx, found = self._tx, self._found
        rows = tx.fetch(
            _ASSERTIONS, **self._params, readers=list({value.subject_id for value in self._inputs})
        )
        other_inputs = _rule_inputs([row for row in rows if row.object_id])
        taken: dict[tuple[str, ...], Place] = {}
        left: dict[tuple[str, ...], Place] = {}
        for row in rows:
            label = self._redacted(row.label)
            value, is_named = row.value, bool(label and self.forms.names(label))
            if not row.is_edge:
                value, is_named = self._redact_value(row, row.predicate, value, other_inputs)
            elif row.via:
                value = {
                    name: self._redact_value(row, name, read, other_inputs)[0] for name, read in value.items()
                }
            place = Place("label" if row.is_edge else "property", row.id)
            # The versions of one save are one place, and a correction only copies what a save holds.
            where = (row.public_id, row.subject_id, row.predicate)
            if is_named and row.kind != "correction":
                left.setdefault(where, place)
            if (value, label) == (row.value, row.label):
                continue
            if row.kind != "correction" and (label != row.label or not row.is_edge):
                taken.setdefault(where, place)
            found.cut.add(row.source_id)
            tx.mark_dirty(row.subject_id, row.predicate, row.is_edge, row.object_id)
            if value is None and not row.is_edge:
                found.emptied.append(row.id)
            else:
                tx.update("assertions", row.id, value=value, label=label, quote=None)
        found.taken += taken.values()
        found.left += left.values()

    def _redact_value(self, row: Row, name: str, value: Any, other_inputs: _RuleInputs) -> tuple[Any, bool]:
        """What is left of a value, and whether that may still name the record.

        `other_inputs` are the values from which rules drew edges to other records.
        """
        left, is_named = [], False
        items = value if isinstance(value, list) else [value]
        for item in items:
            given = _RuleInput(row.subject_id, name, str(item))
            leads_elsewhere = given in other_inputs
            if given in self._inputs and (not leads_elsewhere or row.source_id in self._inputs[given]):
                continue
            named = list(self._named_by_rules(name, item))
            if not leads_elsewhere and any(self._points_at_it(row, rule, key) for rule, key in named):
                continue
            if leads_elsewhere or any(self._points_away(rule, key) for rule, key in named):
                # The key is another record's. With a name, that record may be the same person.
                left.append(item)
                occurrences = self.forms.find(str(item))
                is_named |= any(
                    match.key.kind == "name" and match.certainty >= Certainty.LOOSE for match in occurrences
                )
            elif (rest := self._redacted(item)) is not None or item is None:
                left.append(rest)
                is_named |= any(map(self.forms.names, strings(rest)))
        if left == items:
            return value, is_named
        return (left or None) if isinstance(value, list) else next(iter(left), None), is_named

    def _named_by_rules(self, name: str, item: Any) -> Iterator[tuple[Rule, Key]]:
        """Each rule of the property that would read the item as one of the record's keys."""
        for rule in self._rules.get(name, ()):
            try:
                party = target_of(rule, item, self._tx.registry.settings.phone_region)
            except Invalid:
                continue
            yield from ((rule, key) for key in (search_keys(party) if party else ()) if key[:2] in self._keys)

    def _points_at_it(self, row: Row, rule: Rule, key: Key) -> bool:
        if rule.to_entity_type not in (self._type, None):
            return False
        is_first_name = self._is_person and key.kind == "name" and " " not in key.key
        return (row.subject_id, rule.relation_type) in self._linked or not (
            is_first_name or self._type in self._rivals.get(key[:2], ())
        )

    def _points_away(self, rule: Rule, key: Key) -> bool:
        return rule.to_entity_type not in (self._type, None) and (
            key.kind not in _PERSONAL_KINDS or rule.to_entity_type in self._rivals.get(key[:2], ())
        )

    def _find_in_sources(self) -> None:
        tx, found = self._tx, self._found
        texts: set[int] = set()
        taken: dict[str, Place] = {}
        left: dict[tuple[str, str], Place] = {}
        for row in tx.fetch(_SOURCES, **self._params, speakers=self.forms.speaker_pattern):
            if row.speaker and self._is_speaker(row):
                found.spoken.add(row.id)
                taken.setdefault(row.public_id, Place("speaker", row.id))
            else:
                if row.speaker and self.forms.find(row.speaker):
                    left.setdefault((row.public_id, "speaker"), Place("speaker", row.id))
                if row.content and self.forms.names(row.content):
                    texts.add(row.id)
            fields: dict[PlaceKind, Any] = {
                "name": row.name,
                "tags": row.tags,
                "externalId": row.external_id,
                "conversationId": row.conversation_id,
                "metadata": None if row.id in found.spoken else row.metadata,
            }
            for kind, value in fields.items():
                if any(map(self.forms.names, strings(value))):
                    left.setdefault((row.public_id, kind), Place(kind, row.id))
        found.naming |= texts
        for row in tx.fetch(_MEMORIES, ids=list(texts)):
            if self.forms.names(row.text):
                found.left.append(Place("memory", row.id))
                texts.discard(row.source_id)
        # A version that came late has no memories.
        found.left += [*(Place("content", source_id) for source_id in texts), *left.values()]
        found.taken += taken.values()

    def _is_speaker(self, row: Row) -> bool:
        """A first name is enough only if nobody else has it, and it is all their name or the record is tied to them."""
        # "Marek Dunn (Quillon)" is him, and "Marek Dunn's lawyer" is not.
        if None in map(self._redacted, (row.speaker, row.speaker.partition(" (")[0])):
            return True
        whole = [
            match for match in self.forms.find(row.speaker) if match.end - match.start == len(row.speaker)
        ]
        return (
            self._is_person
            and len(folded_words(row.speaker)) == 1
            and not self._shares_first_name
            and any(
                not self._rivals.get(match.key[:2])
                and (match.certainty == Certainty.EXACT or row.record_id in self._neighbours)
                for match in whole
            )
        )


def _rule_inputs(edges: Collection[Row]) -> _RuleInputs:
    inputs: _RuleInputs = defaultdict(set)
    for row in edges:
        for name, value in row.value.items() if row.via else ():
            inputs[_RuleInput(row.subject_id, name, str(value))].add(row.source_id)
    return dict(inputs)
