"""One step along the edges, from many records at once."""

from collections.abc import Collection, Sequence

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


def sample(
    conn: Connection, scope_id: int, record_ids: Collection[str], moment: Moment, *, each: int
) -> Sequence[Row]:
    """Up to `each` edges of every type and direction at each record, so that no type hides another at a hub.

    A row has `near`, `far`, `far_type`, `edge_row`, `relation_type`, `label` and `direction`.
    """
    # The types at a record are found by skipping through the index, not by reading its edges.
    types = ", ".join(
        f"""types_{direction} (near, relation_type) AS (
            SELECT near, '' COLLATE "C" FROM unnest(CAST(:ids AS text[])) AS near
            UNION ALL
            SELECT t.near, next.relation_type FROM types_{direction} t, LATERAL (
                SELECT e.relation_type FROM edges e
                WHERE e.scope_id = :scope AND e.{near} = t.near AND e.relation_type > t.relation_type
                ORDER BY e.relation_type LIMIT 1) AS next)"""
        for direction, (near, _) in _ENDS.items()
    )
    sides = " UNION ALL ".join(
        f"""SELECT t.near, t.relation_type, '{direction}' AS direction, step.*,
            (SELECT type FROM records WHERE scope_id = :scope AND id = step.far) AS far_type
        FROM types_{direction} t, LATERAL (
            SELECT e.{far} AS far, e.id AS edge_row, e.label FROM edges e
            WHERE e.scope_id = :scope AND e.{near} = t.near AND e.relation_type = t.relation_type
            AND {moment.holds("e")} ORDER BY e.{far} LIMIT :each) AS step
        WHERE t.relation_type <> ''"""
        for direction, (near, far) in _ENDS.items()
    )
    return fetch(
        conn,
        f"WITH RECURSIVE {types} {sides}",
        scope=scope_id,
        ids=list(record_ids),
        each=each,
        **moment.params,
    )
