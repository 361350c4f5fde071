"""The parts of a scope's index.

A corpus is ranked apart from the others. Its current text and its replaced text are indexed apart, each under a
number that the tables call its shelf. A space is the vectors on one shelf that can be compared with each other.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from kith.db.comparable import folded_of, prefix_of
from kith.db.sql import fetch, fetch_as
from kith.domain.claims import ARCHIVED
from kith.providers.protocols import Embedder

# The corpora. Each has the shelf of its number.
MEMORIES = 0
DOCUMENTS = 1
# Records' descriptions, which only the vector index has as a corpus.
RECORDS = 2
# A corpus's replaced text is on the shelf whose number is this much higher.
REPLACED = 3

TABLES = ("memory_vectors", "record_vectors")
IN_SPACE = "embedder = :embedder AND dimensions = :dimensions"
# It takes the fields of a `Space`.
OF_SPACE = f"scope_id = :scope_id AND {IN_SPACE} AND shelf = :shelf"
_KEY = "embedder, dimensions, shelf"


def corpus_of(memory_kind: str) -> int:
    return DOCUMENTS if memory_kind == "section" else MEMORIES


def shelves_of(*corpora: int, replaced: bool) -> list[int]:
    """The shelves of these corpora's current text, and with `replaced` those of their replaced text too."""
    return [*corpora, *(corpus + REPLACED for corpus in corpora if replaced)]


def _is_replaced(memory_id: str) -> str:
    """SQL for whether a stored memory's text has been replaced."""
    return f"""((SELECT withdrawn_at FROM sources WHERE scope_id = :scope
        AND id = (SELECT source_id FROM memories WHERE scope_id = :scope AND id = {memory_id})) IS NOT NULL)"""


def shelf_of(memory_id: str, corpus: str) -> str:
    """SQL for the shelf that a stored memory belongs on."""
    return f"{corpus} + {REPLACED} * CAST({_is_replaced(memory_id)} AS integer)"


def replaced_among(conn: Connection, scope_id: int, memory_ids: Collection[int]) -> set[int]:
    sql = f"SELECT given FROM unnest(CAST(:ids AS bigint[])) AS given WHERE {_is_replaced('given')}"
    return (
        {row.given for row in fetch(conn, sql, scope=scope_id, ids=list(memory_ids))} if memory_ids else set()
    )


@dataclass(frozen=True)
class Space:
    """The vectors on one shelf that one embedder made."""

    scope_id: int
    embedder: str
    dimensions: int
    shelf: int
    # The last arrival that its HNSW index covers, and about how many vectors that holds. None without one.
    indexed_through: int | None
    indexed: int | None

    @property
    def table(self) -> str:
        return "record_vectors" if self.shelf == RECORDS else "memory_vectors"


def listing(scope: str) -> str:
    """A query of a scope's spaces. It skips along an index, so its cost does not grow with the vectors."""
    walks = ", ".join(
        f"""{table}_spaces AS (
            (SELECT {_KEY} FROM {table} WHERE scope_id = {scope} ORDER BY {_KEY} LIMIT 1)
            UNION ALL SELECT later.* FROM {table}_spaces seen, LATERAL (
                SELECT {_KEY} FROM {table} WHERE scope_id = {scope}
                AND ({_KEY}) > (seen.embedder, seen.dimensions, seen.shelf) ORDER BY {_KEY} LIMIT 1) AS later)"""
        for table in TABLES
    )
    return f"""WITH RECURSIVE {walks}
        SELECT CAST({scope} AS integer) AS scope_id, {_KEY}, indexed_through, indexed
        FROM (TABLE memory_vectors_spaces UNION ALL TABLE record_vectors_spaces) AS held
        LEFT JOIN (SELECT * FROM vector_indexes WHERE scope_id = {scope}) AS i USING ({_KEY})"""


# Whether a record of the scope has ever been archived. It is spelt so that one probe of an index tells.
HAS_ARCHIVED = f"""EXISTS (SELECT FROM property_values
    WHERE scope_id = :scope AND name = '{ARCHIVED}' AND {prefix_of(folded_of())} = 'true')"""


@dataclass(frozen=True)
class IndexContents:
    """What a scope has to search: the shelves that hold text, the vector spaces, and what else it has."""

    # How many texts each holds, and how many terms those have in all.
    shelves: dict[int, int]
    lengths: dict[int, int]
    spaces: list[Space]
    has_pins: bool
    has_edges: bool
    has_archived: bool


def index_contents(conn: Connection, scope_id: int) -> IndexContents:
    (row,) = fetch(
        conn,
        f"""SELECT
            ARRAY(SELECT ARRAY[shelf, memories, length] FROM shelves
                WHERE scope_id = :scope AND memories > 0) AS shelves,
            (SELECT json_agg(space) FROM ({listing(":scope")}) AS space) AS spaces,
            EXISTS (SELECT FROM sources WHERE scope_id = :scope AND has_pins) AS has_pins,
            EXISTS (SELECT FROM edges WHERE scope_id = :scope) AS has_edges,
            {HAS_ARCHIVED} AS has_archived""",
        scope=scope_id,
    )
    return IndexContents(
        shelves={shelf: memories for shelf, memories, _ in row.shelves},
        lengths={shelf: length for shelf, _, length in row.shelves},
        spaces=[Space(**space) for space in row.spaces or ()],
        has_pins=row.has_pins,
        has_edges=row.has_edges,
        has_archived=row.has_archived,
    )


def of_scope(conn: Connection, scope_id: int) -> list[Space]:
    return fetch_as(Space, conn, listing(":scope"), scope=scope_id)


def of_all_scopes(conn: Connection) -> list[Space]:
    return fetch_as(Space, conn, f"SELECT space.* FROM scopes, LATERAL ({listing('scopes.id')}) AS space")


def stale(spaces: Iterable[Space], embedder: Embedder) -> list[str]:
    """Names the spaces that this embedder cannot search."""
    return sorted(
        {
            f"{space.embedder} ({space.dimensions} dimensions)"
            for space in spaces
            if space.embedder != embedder.name or embedder.dimensions not in (None, space.dimensions)
        }
    )


def warnings(spaces: Iterable[Space], embedder: Embedder) -> list[str]:
    if others := stale(spaces, embedder):
        return [
            f"Some text was embedded by {' and '.join(others)}, but the embedder is now {embedder.name}. "
            "It is not found by meaning until `kith reindex` has run with the server's settings."
        ]
    return []
