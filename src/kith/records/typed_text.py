"""Finds records by what somebody types into a search box, as SQL."""

import re
from contextlib import suppress

from kith.db.identity_words import FOLDED, HAS_WORDS, JOINED, WORDS, words_of, words_query
from kith.domain.language.folding import fold
from kith.errors import Conflict, NotFound
from kith.records.properties import Parameters
from kith.records.reader import ScopeReader

_BETWEEN_TERMS = re.compile(r"[\s,;<>()\"]+")


class TypedText:
    """The record `r` fits if each term is in one of its names, emails or domains, or if the whole text is its ref.

    A term is what stands between spaces, such as `oka` or `ines@lark`. Its last word may be unfinished.
    """

    def __init__(self, reader: ScopeReader, params: Parameters, text: str) -> None:
        self._reader, self._bind = reader, params.bind
        self._terms = {term: words for term in _BETWEEN_TERMS.split(text) if (words := words_of(term))}
        named = None
        # Namesakes are found by their words.
        with suppress(NotFound, Conflict):
            named = reader.find(text)
        self._named = self._bind(named or "", "text")

    def test(self) -> str:
        return f"(r.id = {self._named} OR {self._has_terms(HAS_WORDS)})"

    def rank(self) -> str:
        """0 for the record that the text is a ref of, 1 for those that fit by their names, and 2 for the rest."""
        by_name = self._has_terms("kind = 'name'")
        return f"CASE WHEN r.id = {self._named} THEN 0 WHEN {by_name} THEN 1 ELSE 2 END"

    def index_scans(self) -> list[str]:
        """Queries of record ids, each of which includes all that fit."""
        # The index gathers every holder of a word's start, so `larkfield.com` is looked up without its `com`.
        queries = [self._query(whole, None if whole else last) for *whole, last in self._terms.values()]
        named = f"SELECT {self._named}"
        return [
            f"""{named} UNION ALL SELECT {self._reader.moment.owner("i")} FROM (
                SELECT * FROM identities WHERE {HAS_WORDS} AND {WORDS} @@ {query} OFFSET 0) i"""
            for query in queries
        ] or [named]

    def _query(self, whole: list[str], start: str | None) -> str:
        return self._bind(words_query(self._reader.scope_id, whole, start), "tsquery")

    def _has_terms(self, kinds: str) -> str:
        held = f"(SELECT * FROM identities i WHERE {self._reader.moment.identifies('i', 'r.id')} OFFSET 0) i"
        tests = []
        for term, (*whole, last) in self._terms.items():
            # Most values fail the first test, which costs far less than splitting them into words.
            test = f"""{kinds} AND strpos({JOINED}, {self._bind(last, "text")}) > 0
                AND {WORDS} @@ {self._query(whole, last)}"""
            # An @ says on which side of an address a word stands.
            if "@" in term:
                test += f" AND strpos({FOLDED}, {self._bind(fold(term), 'text')}) > 0"
            tests.append(f"EXISTS (SELECT FROM {held} WHERE {test})")
        return f"({' AND '.join(tests) or 'FALSE'})"
