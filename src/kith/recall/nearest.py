"""The nearest vectors that pass a recall's filters: through HNSW while that finds enough, else exactly."""

from collections.abc import Callable, Sized
from typing import TypeVar

from kith.index import hnsw
from kith.index.spaces import IN_SPACE, RECORDS, Space
from kith.recall.search import Search

Found = TypeVar("Found", bound=Sized)

# The subquery has the question parsed only once.
_QUESTION = "(SELECT CAST(:vector AS halfvec))"
# Vectors have unit length, so this is the cosine.
SIMILARITY = f"-(vector <#> {_QUESTION})"

# How many candidates an index is asked for: at first, and pgvector's limit.
LEAST_BREADTH = 150
_MAX_BREADTH = 1000


def space_of(search: Search, shelf: int) -> Space | None:
    """The shelf's vectors that are comparable with the question's, if there are any."""
    meaning = search.question.meaning
    wanted = (meaning.embedder, meaning.dimensions, shelf)
    return next(
        (one for one in search.stock.spaces if (one.embedder, one.dimensions, one.shelf) == wanted), None
    )


def find(search: Search, space: Space, best: Callable[[str], Found]) -> Found:
    """`best` filters a query of `id` and `score`, and gives at most the search's depth."""
    if space.indexed is None:
        return best(by_scan(space))
    breadth = max(LEAST_BREADTH, 2 * search.depth)
    for candidates in (breadth, _MAX_BREADTH) if breadth < _MAX_BREADTH else (_MAX_BREADTH,):
        search.fetch("SELECT set_config('hnsw.ef_search', :breadth, true)", breadth=str(candidates))
        found = best(by_index(space, candidates))
        if len(found) >= search.depth:
            return found
        # At this rate of passing, a broader search would fall short too.
        if len(found) * _MAX_BREADTH < search.depth * candidates:
            break
    return best(by_scan(space) if space.shelf == RECORDS else _filtered_scan(search, space.shelf))


def _key(space: Space) -> str:
    return "record_id" if space.shelf == RECORDS else "memory_id"


def by_scan(space: Space) -> str:
    return f"""SELECT {_key(space)} AS id, {SIMILARITY} AS score FROM {space.table}
        WHERE scope_id = :scope AND {IN_SPACE} AND shelf = {space.shelf}"""


def by_index(space: Space, count: int) -> str:
    """The index's nearest, and those of the tail that are as near.

    A tail vector from further off would pass for a best one, and hide that the search was too narrow.
    """
    distance = f"{hnsw.sized_vector(space)} <#> {_QUESTION}"
    return f"""WITH near AS MATERIALIZED (
            SELECT {_key(space)} AS id, {distance} AS distance FROM {space.table}
            WHERE {hnsw.covered(space)} ORDER BY distance LIMIT {count})
        SELECT id, -distance AS score FROM near
        UNION ALL SELECT * FROM ({by_scan(space)} AND arrival > {space.indexed_through} OFFSET 0) AS tail
        WHERE score >= (SELECT -max(distance) FROM near)"""


def _filtered_scan(search: Search, shelf: int) -> str:
    """Filters first, so that only the few vectors that pass are read."""
    return f"""SELECT m.id, {SIMILARITY} AS score FROM sources s,
        LATERAL (SELECT * FROM memories WHERE scope_id = :scope AND source_id = s.id OFFSET 0) AS m,
        LATERAL (SELECT * FROM memory_vectors WHERE scope_id = :scope AND memory_id = m.id LIMIT 1) AS v
        WHERE s.scope_id = :scope AND {search.admits_text()} AND {IN_SPACE} AND shelf = {shelf}"""
