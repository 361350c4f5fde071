"""The vector arm: the nearest vectors that pass the filters, and a memory's similarity to the question.

It searches through HNSW if that finds enough, and otherwise exactly.
"""

from collections.abc import Callable, Sized
from functools import partial
from heapq import nlargest
from typing import TypeVar

from kith.db.together import together
from kith.index import hnsw
from kith.index.spaces import IN_SPACE, RECORDS, Space
from kith.recall.candidates import Candidates
from kith.recall.search import RecallSearch
from kith.records.moment import NOW

T = TypeVar("T", bound=Sized)

# As a subquery, the question's vector is parsed only once.
_QUESTION = "(SELECT CAST(:vector AS halfvec))"

# How many candidates an index is asked for at first, and the most that pgvector allows.
LEAST_BREADTH = 150
_MAX_BREADTH = 1000


def memories(search: RecallSearch, corpus: int, found: Candidates) -> dict[int, float]:
    """Adds the nearest that pass the search's filters, and gives their cosines."""
    spaces = [space for shelf in search.shelves(corpus) if (space := _space_of(search, shelf))]
    if not spaces:
        return {}
    best = partial(found.add_best, search, **search.question.embedding.params)
    if (within := search.within(corpus)) is not None:
        return best(_among(spaces[0], "bigint"), within=within)
    near = [pair for space in spaces for pair in _nearest(search, space, best).items()]
    return dict(nlargest(search.depth, near, key=lambda pair: pair[::-1]))


def records(search: RecallSearch) -> dict[str, float]:
    if (space := _space_of(search, RECORDS)) is None:
        return {}
    best = partial(
        search.best_records, condition=_described_truly(search), **search.question.embedding.params
    )
    if search.focus:
        return best(_among(space, "text"), within=search.focus.record_ids)
    return _nearest(search, space, best)


def similarity_of(memory_id: str) -> str:
    """SQL for the cosine between a memory and the question, or null. It takes `Embedding.params`."""
    return f"""(SELECT {_cosine("v")} FROM (SELECT * FROM memory_vectors
        WHERE scope_id = :scope AND memory_id = {memory_id} LIMIT 1) AS v WHERE {IN_SPACE})"""


def _described_truly(search: RecallSearch) -> str:
    """A record's vector is made from today's values, so it serves another time only if they all held then."""
    if search.is_of_the_present:
        return "TRUE"
    values = "SELECT name, value FROM property_values p WHERE p.scope_id = :scope AND p.record_id = r.id"
    return f"NOT EXISTS ({values} AND {NOW.holds('p')} EXCEPT {values} AND {search.moment.holds('p')})"


def _cosine(row: str) -> str:
    # Vectors have unit length, so their inner product is the cosine.
    return f"-({row}.vector <#> {_QUESTION})"


def _space_of(search: RecallSearch, shelf: int) -> Space | None:
    """The shelf's vectors that are comparable with the question's, if there are any."""
    for space in search.contents.spaces if search.uses("vector") else ():
        # The question's vector is waited for only if the shelf has any.
        if space.shelf == shelf:
            asked = search.question.embedding
            if (space.embedder, space.dimensions) == (asked.embedder, asked.dimensions):
                return space
    return None


def _nearest(search: RecallSearch, space: Space, best: Callable[[str], T]) -> T:
    """`best` filters a query of `id` and `score`, and gives at most the search's depth."""
    breadth = max(LEAST_BREADTH, 2 * search.depth)
    if space.indexed is None:
        # To sort many vectors takes a third of a scan's time, and the nearest few are mostly enough.
        if search.contents.shelves.get(space.shelf, 0) > max(breadth, _MAX_BREADTH):
            found = best(f"{by_scan(space)} ORDER BY score DESC, id DESC LIMIT {breadth}")
            if len(found) >= search.depth:
                return found
        return best(by_scan(space))
    for candidates in (breadth, _MAX_BREADTH) if breadth < _MAX_BREADTH else (_MAX_BREADTH,):
        _, found = together(
            partial(
                search.fetch, "SELECT set_config('hnsw.ef_search', :breadth, true)", breadth=str(candidates)
            ),
            partial(best, by_index(space, candidates)),
        )
        if len(found) >= search.depth:
            return found
        # If so few pass the filters, even the broadest search would not find enough.
        if len(found) * _MAX_BREADTH < search.depth * candidates:
            break
    return best(by_scan(space) if space.shelf == RECORDS else _filtered_scan(search, space.shelf))


def _key(space: Space) -> str:
    return "record_id" if space.shelf == RECORDS else "memory_id"


def _among(space: Space, key_type: str) -> str:
    # The look-up is by key alone, or the planner may scan the whole space for each id.
    return f"""SELECT id, {_cosine("v")} AS score FROM unnest(CAST(:within AS {key_type}[])) AS id,
        LATERAL (SELECT * FROM {space.table} WHERE scope_id = :scope AND {_key(space)} = id LIMIT 1) AS v
        WHERE {IN_SPACE}"""


def by_scan(space: Space) -> str:
    return f"""SELECT {_key(space)} AS id, {_cosine("v")} AS score FROM {space.table} v
        WHERE scope_id = :scope AND {IN_SPACE} AND shelf = {space.shelf}"""


def by_index(space: Space, count: int) -> str:
    """The index's nearest vectors, and those that arrived after it was built and are as near.

    A new vector from further away would fill up the results, and hide that the search was too narrow.
    """
    distance = f"{hnsw.sized_vector(space)} <#> {_QUESTION}"
    return f"""WITH near AS MATERIALIZED (
            SELECT {_key(space)} AS id, {distance} AS distance FROM {space.table}
            WHERE {hnsw.index_condition(space)} ORDER BY distance LIMIT {count})
        SELECT id, -distance AS score FROM near
        UNION ALL SELECT * FROM ({by_scan(space)} AND arrival > {space.indexed_through} OFFSET 0) AS tail
        WHERE score >= (SELECT -max(distance) FROM near)"""


def _filtered_scan(search: RecallSearch, shelf: int) -> str:
    """Filters first, so that only the few vectors that pass are read. The index by time leaves out corrections."""
    return f"""SELECT m.id, {_cosine("v")} AS score FROM sources s,
        LATERAL (SELECT * FROM memories WHERE scope_id = :scope AND source_id = s.id OFFSET 0) AS m,
        LATERAL (SELECT * FROM memory_vectors WHERE scope_id = :scope AND memory_id = m.id LIMIT 1) AS v
        WHERE s.scope_id = :scope AND s.kind <> 'correction' AND {search.text_filter("m", "s")}
        AND {IN_SPACE} AND shelf = {shelf}"""
