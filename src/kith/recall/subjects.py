"""Whom a question is about: the records that it names, those around them, and names that nobody here has."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from kith.domain.language.terms import plain_terms
from kith.domain.registry import COMPANY, CONTACT
from kith.recall.search import RecallSearch
from kith.records.related import ENDS

# How near a record is that shares a company with a named one. One that has an edge to it has 1.
_COLLEAGUE = 0.5
ELSEWHERE = -1.0


@dataclass(frozen=True)
class Named:
    """The records that a question names."""

    # Each with a confidence, highest first.
    records: dict[str, float] = field(default_factory=dict)
    # Those that it names beyond doubt, by a key or a capitalised name, and the terms of those names.
    surely: frozenset[str] = frozenset()
    terms: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Subjects:
    named: Named
    # The records that the best paths end on, best first, and whether the question asks for each.
    ends: Mapping[str, bool]
    unknown_names: float

    @property
    def asked(self) -> list[str]:
        return [id_ for id_, asked in self.ends.items() if asked and id_ not in self.named.records]

    @property
    def are_strangers(self) -> bool:
        """Whether all that the question names is unknown, so that any result would be somebody else's facts."""
        return self.unknown_names == 1 and not self.named.surely and 1 not in self.named.records.values()


def nearness(search: RecallSearch, about: Subjects, record_ids: Iterable[str]) -> dict[str, float]:
    """How near records are to the named people and accounts. A record that nothing places is left out.

    A record is `ELSEWHERE` if it belongs to another account, or is a stranger to the named person. Where
    nobody here has the name, so is every record that stands for somebody.
    """
    named = about.named
    if not (named.surely or about.are_strangers) or not (
        ids := sorted(set(record_ids) - named.records.keys())
    ):
        return {}
    known = search.moment.known("e")
    type_of = "(SELECT type FROM records WHERE scope_id = :scope AND id = {})".format
    companies_of = f"""ARRAY(SELECT e.to_id FROM edges e WHERE e.scope_id = :scope AND e.from_id = given
        AND {known} AND {type_of("e.to_id")} = '{COMPANY}' LIMIT 20)"""
    has_name = (
        f"EXISTS (SELECT FROM identities i WHERE {search.moment.belongs_to('i', 'given')} AND kind = 'name')"
    )
    linked = " OR ".join(
        f"""EXISTS (SELECT FROM edges e WHERE e.scope_id = :scope AND e.{near} = given
            AND e.{far} = ANY(CAST(:named AS text[])) AND {known} OFFSET 0)"""
        for near, far in ENDS.values()
    )
    rows = search.fetch(
        f"""SELECT given AS id, {type_of("given")} AS type, {companies_of} AS companies, {linked} AS linked,
            {has_name if about.are_strangers else "NULL"} AS has_name
        FROM unnest(CAST(:ids AS text[])) AS given""",
        ids=[*named.surely, *ids],
        named=list(named.surely),
    )
    accounts_of = {row.id: {row.id} if row.type == COMPANY else set(row.companies) for row in rows}
    accounts = {account for id_ in named.surely for account in accounts_of[id_]}
    names_a_person = any(row.type == CONTACT for row in rows if row.id in named.surely)
    near = {}
    for row in rows[len(named.surely) :]:
        if row.linked:
            near[row.id] = 1.0
        elif accounts & accounts_of[row.id]:
            near[row.id] = _COLLEAGUE
        elif about.are_strangers:
            near[row.id] = ELSEWHERE * (row.has_name or row.type in (CONTACT, COMPANY))
        elif (accounts and accounts_of[row.id]) or (names_a_person and row.type in (CONTACT, COMPANY)):
            near[row.id] = ELSEWHERE
    return near


def unknown_names(search: RecallSearch, named: Named, in_texts: Collection[str]) -> float:
    """The share of the question's names and codes that have a word which no text and no record has."""
    if not search.uses("keyword"):
        return 0
    names = [{*plain_terms(name)}.intersection(search.question.terms) for name in search.question.names]
    if missing := {term for name in names for term in name} - named.terms - set(in_texts):
        held = " OR ".join(
            f"EXISTS (SELECT FROM {table} WHERE scope_id = :scope AND term = given OFFSET 0)"
            for table in ("record_terms", "value_terms")
        )
        sql = f"SELECT given FROM unnest(CAST(:missing AS text[])) AS given WHERE {held}"
        missing -= {row.given for row in search.fetch(sql, missing=list(missing))}
    return sum(not missing.isdisjoint(name) for name in names) / len(names) if missing else 0
