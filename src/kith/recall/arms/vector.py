"""The vector arm: an exact scan of the vectors that the question's embedder made."""

from kith.recall.search import Search

IN_SPACE = "embedder = :embedder AND dimensions = :dimensions"
# Vectors have unit length, so this is the cosine. The subquery has the question parsed only once.
SIMILARITY = "-(vector <#> (SELECT CAST(:vector AS halfvec)))"


def memories(search: Search, shelf: int) -> list[int]:
    if search.question.vector is None:
        return []
    if search.focus:
        return search.best_memories(
            _among("memory_vectors", "memory_id", "bigint"), within=search.focus.memory_ids[shelf]
        )
    return search.best_memories(
        f"""SELECT memory_id AS id, {SIMILARITY} AS score FROM memory_vectors
        WHERE scope_id = :scope AND shelf = :shelf AND {IN_SPACE}""",
        shelf=shelf,
    )


def records(search: Search) -> list[str]:
    if search.question.vector is None:
        return []
    if search.focus:
        return search.best_records(
            _among("record_vectors", "record_id", "text"), within=search.focus.record_ids
        )
    return search.best_records(
        f"""SELECT record_id AS id, {SIMILARITY} AS score FROM record_vectors
        WHERE scope_id = :scope AND {IN_SPACE}"""
    )


def _among(table: str, key: str, key_type: str) -> str:
    # The look-up is by key alone, or the planner may scan the whole space for each id.
    return f"""SELECT id, {SIMILARITY} AS score FROM unnest(CAST(:within AS {key_type}[])) AS id,
        LATERAL (SELECT * FROM {table} WHERE scope_id = :scope AND {key} = id LIMIT 1) AS v
        WHERE {IN_SPACE}"""
