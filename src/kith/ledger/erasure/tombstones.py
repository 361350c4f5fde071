"""Digests of what was erased, so that work on earlier text, imports and syncs do not bring it back.

A tombstone is a digest, called its mark, and a number from the scope's ids, which tells what came before the erasure.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from kith.db.sql import insert
from kith.domain.identity.forms import folded_words, id_of
from kith.domain.identity.keys import UNIQUE_KINDS, Key, Party, id_key, search_keys
from kith.domain.identity.marks import ROW, spoken_mark, sync_mark
from kith.domain.identity.names import share_a_word
from kith.domain.ids import digest
from kith.domain.registry import COMPANY, CONTACT
from kith.ledger.transaction import Transaction

# Strongest first.
_KINDS = (*UNIQUE_KINDS, ROW, "websiteUrl", "phone", "name")
# These may pass to somebody else. A name that shares no word with the erased record's shows that they have.
_REUSED_KINDS = ("email", ROW, "websiteUrl", "phone")

_SOURCES = """
    SELECT id, external_id, stated_digest, text_digest FROM sources
    WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[])) AND external_id IS NOT NULL
"""
# An assertion belongs to the first version that stated it, and a sync repeats the last.
_VERSIONS = """
    SELECT external_id, stated_digest FROM sources WHERE scope_id = :scope AND public_id = ANY(ARRAY(
        SELECT public_id FROM sources WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))
            AND external_id IS NOT NULL))
"""
_HOLDERS = """
    SELECT i.kind, i.key, i.id, r.type, r.name FROM unnest(CAST(:keys AS text[])) AS wanted, LATERAL (
        SELECT * FROM identities WHERE scope_id = :scope AND key = wanted AND removed_at IS NULL OFFSET 0) i,
    LATERAL (SELECT * FROM records WHERE scope_id = :scope AND id = i.record_id AND promoted_at IS NOT NULL LIMIT 1) r
"""


class _KeyHolder(NamedTuple):
    identity_id: int
    name: str | None


def add(
    tx: Transaction,
    record_type: str,
    keys: Sequence[Key],
    *,
    own: Collection[int],
    cut: Collection[int],
    spoken: Collection[int],
) -> None:
    """`own` are the record's sources, `cut` the others that lost something, and `spoken` its own words."""
    marks = {_untyped_mark(key) for key in keys if key.kind != "websiteUrl" or record_type == COMPANY}
    row_keys = set()
    for source in tx.fetch(_SOURCES, ids=[*own, *spoken]):
        if source.id in spoken:
            marks.add(spoken_mark(source.text_digest))
        else:
            marks.add(sync_mark("own", source.external_id, source.stated_digest))
            row_keys.add(Key(ROW, source.external_id, ""))
    marks.update(sync_mark("cut", *row) for row in tx.fetch(_VERSIONS, ids=list(cut)))
    words = {word for key in keys if key.kind == "name" for word in folded_words(key.key)}
    for key in (*keys, *row_keys):
        marks.update(_typed_mark(kind, key) for kind in (record_type, None))
        if key.kind in _REUSED_KINDS and words:
            marks.update(_typed_mark(record_type, key, word) for word in ("", *words))
        if key.kind == "customKey":
            # A cell holds the value without the key's name.
            marks.add(_typed_mark(None, id_key(id_of(key))))
    rows = [{"scope_id": tx.scope_id, "mark": mark, "number": tx.next_id()} for mark in marks]
    insert(tx.conn, "tombstones", rows, "ON CONFLICT (scope_id, mark) DO UPDATE SET number = excluded.number")


def find(tx: Transaction, keys: Iterable[Key]) -> dict[tuple[str, str], int]:
    """For each erased key, the number below which a source came before the erasure."""
    marks = {key: _untyped_mark(key) for key in keys}
    numbers = _numbers(tx, marks.values())
    return {key[:2]: numbers[mark] for key, mark in marks.items() if mark in numbers}


class Tombstones:
    """Says which parties are erased records. A party with no type stands for a record of any."""

    def __init__(self, tx: Transaction) -> None:
        self._tx = tx
        self._numbers: dict[str, int] = {}
        # The parties that have a key of an erased record.
        self._matched: set[Party] = set()
        self._holders: dict[tuple[str | None, str, str], list[_KeyHolder]] = {}

    def exist(self) -> bool:
        sql = "SELECT FROM tombstones WHERE scope_id = :scope LIMIT 1"
        return bool(self._tx.fetch(sql))

    def people_among(self, names: Iterable[tuple[str, ...]]) -> set[tuple[str, ...]]:
        """Those of these runs of folded words that an erased contact was called."""
        marks = {words: _name_mark(CONTACT, words) for words in names}
        numbers = _numbers(self._tx, marks.values())
        return {words for words, mark in marks.items() if mark in numbers}

    def load(self, parties: Iterable[Party], marks: Iterable[str]) -> None:
        """The other methods know only of what was loaded."""
        tx, wanted = self._tx, {party: list(_keys(party)) for party in set(parties)}
        of_keys = (
            mark
            for party, keys in wanted.items()
            for key in keys
            for mark in (_typed_mark(party.type, key), _typed_mark(None, key), _untyped_mark(key))
        )
        self._numbers = _numbers(tx, [*marks, *of_keys])
        matched = [party for party, keys in wanted.items() if any(self._number(party, key) for key in keys)]
        self._matched = set(matched)
        if not matched:
            return
        for row in tx.fetch(_HOLDERS, keys=list({key.key for party in matched for key in wanted[party]})):
            for kind in (row.type, None):
                self._holders.setdefault((kind, row.kind, row.key), []).append(_KeyHolder(row.id, row.name))
        self._numbers |= _numbers(
            tx,
            (
                _typed_mark(party.type, key, word)
                for party in matched
                for key in wanted[party]
                for name in (party.name, *(holder.name for holder in self._holders_of(party, key)))
                for word in ("", *folded_words(name or ""))
            ),
        )

    def has(self, mark: str) -> bool:
        return mark in self._numbers

    def is_erased(self, party: Party) -> bool:
        """Of the keys that a record holds now or that an erased one held, the strongest decides."""
        if party not in self._matched:
            return False
        keys = list(_keys(party))
        has_unique_key = any(key.kind in UNIQUE_KINDS for key in keys)
        for key in keys:
            if _is_identifying(key, party, has_unique_key=has_unique_key):
                names = [holder.name for holder in self._holders_of(party, key)]
                if any(not (name and party.name) or share_a_word(name, party.name) for name in names):
                    return False
                if self._number(party, key) and self._name_fits(party, key, party.name):
                    return not self.is_back(party)
        return False

    def is_back(self, party: Party) -> bool:
        """Whether a save has made the record again since."""
        keys = list(_keys(party))
        return any(
            0 < self._number(party, key) < holder.identity_id and self._name_fits(party, key, holder.name)
            for key in [key for key in keys if key.kind in UNIQUE_KINDS] or keys
            for holder in self._holders_of(party, key)
        )

    def _number(self, party: Party, key: Key) -> int:
        """An erasure by version 1 left no type, and counts for all."""
        return self._numbers.get(
            _typed_mark(party.type, key) if self.has(_typed_mark(None, key)) else _untyped_mark(key), 0
        )

    def _holders_of(self, party: Party, key: Key) -> Sequence[_KeyHolder]:
        return self._holders.get((party.type, key.kind, key.key), ())

    def _name_fits(self, party: Party, key: Key, name: str | None) -> bool:
        """Whether somebody of this name may be the erased holder of the key."""
        if not name or not self.has(_typed_mark(party.type, key, "")):
            return True
        return any(self.has(_typed_mark(party.type, key, word)) for word in folded_words(name))


def _is_identifying(key: Key, party: Party, *, has_unique_key: bool) -> bool:
    """Strangers share names and switchboards, and many deals share a name or a website."""
    if key.kind in (*UNIQUE_KINDS, ROW):
        return True
    if key.kind == "websiteUrl":
        return party.type == COMPANY
    has_site = any(other.kind == "websiteUrl" for other in party.keys)
    return party.type in (CONTACT, COMPANY) and not (has_unique_key or has_site)


def _keys(party: Party) -> Iterator[Key]:
    if party.record_id:
        yield id_key(party.record_id)
    yield from sorted(search_keys(party), key=lambda key: _KINDS.index(key.kind))


def _numbers(tx: Transaction, marks: Iterable[str]) -> dict[str, int]:
    sql = "SELECT mark, number FROM tombstones WHERE scope_id = :scope AND mark = ANY(CAST(:marks AS text[]))"
    return dict(tx.fetch(sql, marks=wanted) if (wanted := list(set(marks))) else ())


def _untyped_mark(key: Key) -> str:
    return digest(key.kind, key.key)


def _typed_mark(record_type: str | None, key: Key, *word: str) -> str:
    """With a `word`, the key's holder had that in a name, or with "" any name."""
    if key.kind == "name" and not word:
        return _name_mark(record_type, folded_words(key.key))
    return digest(record_type, key.kind, key.key, *word)


def _name_mark(record_type: str | None, words: Iterable[str]) -> str:
    return digest(record_type, "name", sorted(words))
