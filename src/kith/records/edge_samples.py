"""Reads a bounded sample of the edges at many records, for recall."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from kith.records.reader import ScopeReader
from kith.records.related import ENDS


class EdgeGroup(NamedTuple):
    """The edges of one type and direction at a record."""

    near: str
    relation_type: str
    outward: bool


class SampledEdge(NamedTuple):
    far: str
    edge_row: int
    label: str | None
    # Whether a save or a linked document of the record `stated_by` is evidence for it.
    stated: bool
    ended: bool
    far_type: str


def edge_groups(reader: ScopeReader, record_ids: Collection[str]) -> list[EdgeGroup]:
    """The groups of edges that these records have or have had.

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
        for direction, (near, _) in ENDS.items()
    )
    sql = f"""WITH RECURSIVE {walks}
        SELECT near, relation_type, true AS outward FROM types_out WHERE relation_type <> ''
        UNION ALL SELECT near, relation_type, false FROM types_in WHERE relation_type <> ''"""
    return reader.fetch_as(EdgeGroup, sql, ids=list(record_ids))


def sample(
    reader: ScopeReader, counts: Mapping[EdgeGroup, int], *, ended: bool, stated_by: str | None
) -> dict[EdgeGroup, list[SampledEdge]]:
    """Up to the given number of edges from each group, the latest to end first.

    With `ended`, edges that held earlier are among them.
    """
    moment = reader.moment
    held = f"{moment.known('e')} AND (e.valid_from IS NULL OR e.valid_from <= {moment.time})"
    stated = "false"
    if stated_by:
        stated = f"""EXISTS (SELECT FROM assertions a WHERE a.scope_id = :scope AND a.id = ANY(e.evidence_ids)
            AND {moment.recorded("a")} AND :stated_by IN (
                SELECT {moment.owner("sources")} || '' FROM sources WHERE scope_id = :scope AND id = a.source_id
                UNION ALL SELECT {moment.owner("links")} || '' FROM links
                WHERE scope_id = :scope AND source_id = a.source_id AND {moment.recorded("links")}))"""
    sides = " UNION ALL ".join(
        f"""(SELECT e.{far} AS far, e.id AS edge_row, e.label, e.valid_to, {stated} AS stated FROM edges e
        WHERE {"x.outward" if direction == "out" else "NOT x.outward"} AND e.scope_id = :scope
        AND e.{near} = x.near AND e.relation_type = x.relation_type
        AND {held if ended else moment.holds("e")} ORDER BY e.{far} LIMIT x.count)"""
        for direction, (near, far) in ENDS.items()
    )
    rows = reader.fetch(
        f"""SELECT x.near, x.relation_type, x.outward, step.far, step.edge_row, step.label, step.stated,
            coalesce(step.valid_to <= {moment.time}, false) AS ended,
            (SELECT type FROM records WHERE scope_id = :scope AND id = step.far) AS far_type
        FROM unnest(CAST(:nears AS text[]), CAST(:types AS text[]), CAST(:outwards AS boolean[]),
            CAST(:counts AS integer[])) AS x (near, relation_type, outward, count), LATERAL ({sides}) AS step
        ORDER BY step.valid_to DESC, step.edge_row""",
        nears=[group.near for group in counts],
        types=[group.relation_type for group in counts],
        outwards=[group.outward for group in counts],
        counts=list(counts.values()),
        stated_by=stated_by,
    )
    sampled: dict[EdgeGroup, list[SampledEdge]] = {group: [] for group in counts}
    for near, relation_type, outward, *edge in rows:
        sampled[EdgeGroup(near, relation_type, outward)].append(SampledEdge(*edge))
    return sampled
