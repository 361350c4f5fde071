"""One step along the edges, from many records at once."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from kith.browse.moment import Moment
from kith.db.sql import Row, fetch
from kith.domain.registry import Registry
from kith.schemas.graph import Step

_ENDS = {"out": ("from_id", "to_id"), "in": ("to_id", "from_id")}


def follow(
    conn: Connection,
    scope_id: int,
    record_ids: Collection[str],
    step: Step,
    registry: Registry,
    moment: Moment,
    *,
    limit: int,
    after: str = "",
) -> Sequence[Row]:
    """The records reached, by id from `after` on: each as `far`, with its `near` and `edge_row`."""
    symmetric = [name for name, relation in registry.relation_types.items() if relation.symmetric]
    sides = []
    for direction, (near, far) in _ENDS.items():
        asked = step.direction in (direction, "both")
        if step.relation_type is None:
            kind = "" if asked else "AND e.relation_type = ANY(CAST(:symmetric AS text[]))"
        elif asked or step.relation_type in symmetric:
            kind = "AND e.relation_type = :type"
        else:
            continue
        sides.append(
            f"""(SELECT DISTINCT ON (e.{far}) e.{far} AS far, e.id AS edge_row FROM edges e
            WHERE e.scope_id = :scope AND e.{near} = near {kind} AND e.{far} > :after AND {moment.holds("e")}
            ORDER BY e.{far}, e.id LIMIT :limit)"""
        )
    return fetch(
        conn,
        f"""SELECT DISTINCT ON (far) far, near, edge_row
        FROM unnest(CAST(:ids AS text[])) AS near, LATERAL ({" UNION ALL ".join(sides)}) AS step
        ORDER BY far, edge_row LIMIT :limit""",
        scope=scope_id,
        ids=list(record_ids),
        type=step.relation_type,
        symmetric=symmetric,
        after=after,
        limit=limit,
        **moment.params,
    )


def kinds(conn: Connection, scope_id: int, record_ids: Collection[str]) -> Sequence[Row]:
    """Each `relation_type` that a record `near` has or has had, `outward` or not.

    They are found by skipping through the index, so a hub costs no more than another record.
    """
    walks = ", ".join(
        f"""types_{direction} (near, relation_type) AS (
            SELECT near, '' COLLATE "C" FROM unnest(CAST(:ids AS text[])) AS near
            UNION ALL
            SELECT t.near, next.relation_type FROM types_{direction} t, LATERAL (
                SELECT e.relation_type FROM edges e
                WHERE e.scope_id = :scope AND e.{near} = t.near AND e.relation_type > t.relation_type
                ORDER BY e.relation_type LIMIT 1) AS next)"""
        for direction, (near, _) in _ENDS.items()
    )
    return fetch(
        conn,
        f"""WITH RECURSIVE {walks}
        SELECT near, relation_type, true AS outward FROM types_out WHERE relation_type <> ''
        UNION ALL SELECT near, relation_type, false FROM types_in WHERE relation_type <> ''""",
        scope=scope_id,
        ids=list(record_ids),
    )


class Exit(NamedTuple):
    """The edges of one type and direction at a record."""

    near: str
    relation_type: str
    outward: bool


def sample(
    conn: Connection,
    scope_id: int,
    counts: Mapping[Exit, int],
    moment: Moment,
    *,
    ended: bool = False,
    stated_by: Sequence[int] | None = None,
) -> Sequence[Row]:
    """Up to the given number of edges at each exit. With `ended`, those that held earlier are among them.

    A row has the exit's fields, `far`, `far_type`, `edge_row`, `label`, `ended`, and whether one of the
    sources `stated_by` has `stated` it. Of an exit's rows, the latest to end come first.
    """
    at = ":as_of" if moment.params["as_of"] else "statement_timestamp()"
    held = f"{moment.known('e')} AND (e.valid_from IS NULL OR e.valid_from <= {at})"
    stated = "false"
    if stated_by:
        known = "AND a.recorded_at <= :known_at" if moment.known_at else ""
        stated = f"""EXISTS (SELECT FROM assertions a WHERE a.scope_id = :scope AND a.id = ANY(e.evidence_ids)
            AND a.source_id + 0 = ANY(CAST(:sources AS bigint[])) {known})"""
    sides = " UNION ALL ".join(
        f"""(SELECT e.{far} AS far, e.id AS edge_row, e.label, e.valid_to, {stated} AS stated FROM edges e
        WHERE {"x.outward" if direction == "out" else "NOT x.outward"} AND e.scope_id = :scope
        AND e.{near} = x.near AND e.relation_type = x.relation_type
        AND {held if ended else moment.holds("e")} ORDER BY e.{far} LIMIT x.count)"""
        for direction, (near, far) in _ENDS.items()
    )
    return fetch(
        conn,
        f"""SELECT x.near, x.relation_type, x.outward, step.far, step.edge_row, step.label, step.stated,
            coalesce(step.valid_to <= {at}, false) AS ended,
            (SELECT type FROM records WHERE scope_id = :scope AND id = step.far) AS far_type
        FROM unnest(CAST(:nears AS text[]), CAST(:types AS text[]), CAST(:outwards AS boolean[]),
            CAST(:counts AS integer[])) AS x (near, relation_type, outward, count), LATERAL ({sides}) AS step
        ORDER BY step.valid_to DESC, step.edge_row""",
        scope=scope_id,
        nears=[way.near for way in counts],
        types=[way.relation_type for way in counts],
        outwards=[way.outward for way in counts],
        counts=list(counts.values()),
        sources=stated_by,
        **moment.params,
    )
