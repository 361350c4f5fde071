"""The vector arm: the nearest of the vectors that the question's embedder made."""

from kith.index.spaces import IN_SPACE, RECORDS
from kith.recall import nearest
from kith.recall.nearest import SIMILARITY
from kith.recall.search import Search


def memories(search: Search, shelf: int) -> dict[int, float]:
    if (space := nearest.space_of(search, shelf)) is None:
        return {}
    if (within := search.within(shelf)) is not None:
        return search.best_memories(_among("memory_vectors", "memory_id", "bigint"), within=within)
    return nearest.find(search, space, search.best_memories)


def records(search: Search) -> list[str]:
    if (space := nearest.space_of(search, RECORDS)) is None:
        return []
    if search.focus:
        return search.best_records(
            _among("record_vectors", "record_id", "text"), within=search.focus.record_ids
        )
    return nearest.find(search, space, search.best_records)


def _among(table: str, key: str, key_type: str) -> str:
    # The look-up is by key alone, or the planner may scan the whole space for each id.
    return f"""SELECT id, {SIMILARITY} AS score FROM unnest(CAST(:within AS {key_type}[])) AS id,
        LATERAL (SELECT * FROM {table} WHERE scope_id = :scope AND {key} = id LIMIT 1) AS v
        WHERE {IN_SPACE}"""
