"""Keeps imports and syncs from bringing back an erased record, by its own row or by a row that names it."""

from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from kith.domain.claims import Claim, Drop
from kith.domain.identity.forms import Forms, folded_words, is_distinctive
from kith.domain.identity.identifiers import find_addresses, find_phones
from kith.domain.identity.keys import Key, Party, id_key, search_keys
from kith.domain.identity.marks import ROW, spoken_mark, sync_mark
from kith.domain.redaction import strings, without
from kith.domain.registry import COMPANY, CONTACT
from kith.domain.rules import target_of
from kith.errors import Conflict, Invalid
from kith.ledger.writer import Ledger
from kith.saves import work
from kith.saves.drafts import Draft

ERASED = "erased"
_LEFT_OUT = "It names a record that was erased, so that was left out."
_NAME_WORDS = (2, 3, 4)


class ErasedRecords:
    """It checks only saves with an externalId. Any other save is deliberate, and may bring a record back."""

    def __init__(self, ledger: Ledger, drafts: Sequence[Draft]) -> None:
        self._ledger, self._tombstones = ledger, ledger.tombstones()
        self._region = ledger.registry.settings.phone_region
        synced = [draft for draft in drafts if draft.save.external_id]
        self._is_needed = bool(synced) and self._tombstones.exist()
        if self._is_needed:
            self._load(synced)

    def _load(self, synced: Sequence[Draft]) -> None:
        self._rules = self._ledger.registry.rules_by_property()
        texts = {text for draft in synced for text in strings([*draft.properties.values(), *_labels(draft)])}
        # Tombstones hold only digests, so each key and possible name in a text has to be looked up.
        self._named = {text: list(self._parties_in(text)) for text in texts}
        runs = {text: list(_possible_names(text)) for text in texts}
        people = self._tombstones.people_among({run for found in runs.values() for run in found})
        for text, found in runs.items():
            self._named[text] += (Party(CONTACT, name=" ".join(run)) for run in found if run in people)
        parties = [party for named in self._named.values() for party in named]
        marks = []
        for draft in synced:
            parties += [
                _subject(draft),
                *draft.links,
                *(party for claim in draft.relations for party in self._targets(claim)),
            ]
            for name, value in draft.properties.items():
                parties += (party for item in _items(value) for party in self._rule_targets(name, item))
            marks += [_sync_mark(draft, "own"), _sync_mark(draft, "cut"), spoken_mark(draft.text_digest)]
        self._tombstones.load(parties, marks)

    def redact(self, draft: Draft) -> None:
        """Refuses the erased record's own row. From any other row, it removes what names an erased record."""
        if not (self._is_needed and draft.save.external_id):
            return
        tombstones, subject = self._tombstones, _subject(draft)
        is_repeat = tombstones.has(_sync_mark(draft, "own")) and not tombstones.is_back(subject)
        if is_repeat or (draft.import_id and tombstones.is_erased(subject)):
            raise Conflict(
                ERASED,
                "This record was erased, and its sync has not changed since. "
                "To bring it back, save it without an externalId.",
            )
        own = {key[:2] for key in search_keys(subject)}
        self._redact_properties(draft, own)
        self._redact_relations(draft, own)
        if (links := [party for party in draft.links if not tombstones.is_erased(party)]) != draft.links:
            draft.dropped.append(Drop(ERASED, f"about: {_LEFT_OUT}"))
            draft.links = links
        if draft.text and tombstones.has(spoken_mark(draft.text_digest)):
            draft.dropped.append(Drop(ERASED, "content: Its speaker was erased, so it was left out."))
            draft.save = draft.save.model_copy(update={"speaker": None, "metadata": None})
            draft.text, draft.text_digest, draft.passages = None, None, []
            draft.switches &= {work.RULES}

    def still_stated(self, draft: Draft, source_id: int, claims: list[Claim]) -> list[Claim]:
        """Drops the claims that an erasure removed from a version that is sent again unchanged.

        The erasure also knew indirect references to the record, which the tombstones cannot recognise.
        """
        if not (self._is_needed and self._tombstones.has(_sync_mark(draft, "cut"))):
            return claims
        kept = []
        for claim in claims:
            if self._ledger.assertions.states_all(source_id, [claim]):
                kept.append(claim)
            elif (drop := Drop(ERASED, f"{claim.predicate}: {_LEFT_OUT}")) not in draft.dropped:
                draft.dropped.append(drop)
        return kept

    def _redact_properties(self, draft: Draft, own: Container[tuple[str, str]]) -> None:
        for name, value in list(draft.properties.items()):
            if (left := self._redacted(name, value, own)) != value:
                draft.dropped.append(Drop(ERASED, f"{name}: {_LEFT_OUT}"))
                draft.properties[name] = left
                if left is None:
                    del draft.properties[name]

    def _redact_relations(self, draft: Draft, own: Container[tuple[str, str]]) -> None:
        relations = []
        for claim in draft.relations:
            is_erased = any(map(self._tombstones.is_erased, self._targets(claim)))
            label = without(claim.label, partial(self._spans, own=own))
            if is_erased or label != claim.label:
                draft.dropped.append(Drop(ERASED, f"{claim.predicate}: {_LEFT_OUT}"))
            if not is_erased:
                relations.append(replace(claim, label=label))
        draft.relations = relations

    def _redacted(self, name: str, value: Any, own: Container[tuple[str, str]]) -> Any:
        if name not in self._rules and not any(map(self._named.get, strings(value))):
            return value
        items = _items(value)
        left = [
            item for item in items if not any(map(self._tombstones.is_erased, self._rule_targets(name, item)))
        ]
        if left != items:
            value = left or None
        return without(value, partial(self._spans, own=own))

    def _spans(self, text: str, own: Container[tuple[str, str]]) -> list[tuple[int, int]]:
        """A row's `own` name and keys mean its own record, which may be a namesake."""
        erased = [party for party in self._named.get(text, ()) if self._tombstones.is_erased(party)]
        if not (keys := [key for party in erased for key in search_keys(party) if key[:2] not in own]):
            return []
        return Forms(keys, self._region, is_person=True).spans(text, keys.__contains__)

    def _parties_in(self, text: str) -> Iterator[Party]:
        for written in (*(find_addresses(text) if "." in text else ()), *find_phones(text)):
            if key := written.key(self._region):
                yield Party({"websiteUrl": COMPANY, "phone": CONTACT}.get(key.kind), keys=(key,))
        for word in text.split():
            if not (word.isalpha() or word.isdigit()) and is_distinctive(word := word.strip("()<>[],;.")):
                yield Party(keys=(id_key(word),))

    def _rule_targets(self, name: str, item: Any) -> Iterator[Party]:
        for rule in self._rules.get(name, ()):
            with suppress(Invalid):
                if party := target_of(rule, item, self._region):
                    yield party

    def _targets(self, claim: Claim) -> list[Party]:
        if (target := claim.target) is None or target.record_id:
            return []
        relation = self._ledger.registry.relation_types.get(claim.predicate)
        types = [target.type] if target.type else (relation and relation.to_types) or [CONTACT, COMPANY]
        return [replace(target, type=kind) for kind in types]


def _subject(draft: Draft) -> Party:
    record_type = draft.party.type or draft.default_type
    row = [Key(ROW, draft.save.external_id or "", "")] if draft.import_id else []
    return replace(draft.party, type=record_type, keys=(*draft.keys_as(record_type), *row))


def _possible_names(text: str) -> Iterator[tuple[str, ...]]:
    """The runs of words that could be a full name."""
    words = folded_words(text)
    for size in _NAME_WORDS:
        for start in range(len(words) - size + 1):
            if not any(map(str.isdigit, run := words[start : start + size])):
                yield run


def _sync_mark(draft: Draft, fate: str) -> str:
    return sync_mark(fate, draft.save.external_id, draft.stated_digest)


def _labels(draft: Draft) -> list[str | None]:
    return [claim.label for claim in draft.relations]


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
