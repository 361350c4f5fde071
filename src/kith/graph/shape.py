"""The size and form of a scope's whole graph: its counts, its hubs and its diameter."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from heapq import nlargest
from typing import TypeVar

from kith.graph.neighbours import records_in_texts
from kith.records.evidence import summary
from kith.records.moment import Moment
from kith.records.reader import read_scope
from kith.runtime import Caller, Runtime
from kith.schemas.memories import Hub, Shape

Node = TypeVar("Node", bound=Hashable)

_HUBS = 10
# About a second's work.
_EDGES_WALKED = 2_000_000


def shape(rt: Runtime, caller: Caller, moment: Moment) -> Shape:
    named = records_in_texts("SELECT DISTINCT memory_id FROM mentions WHERE scope_id = :scope", moment)
    neighbours: dict[str, list[str]] = defaultdict(list)
    with read_scope(rt, caller, moment) as reader:
        types = reader.fetch(
            f"""SELECT type, count(*) AS records, count(*) FILTER (WHERE {moment.is_stub("r")}) AS stubs
            FROM records r WHERE scope_id = :scope AND {moment.canonical("r")} AND NOT {moment.archived("r.id")}
            GROUP BY type ORDER BY 2 DESC, 1"""
        )
        groups = reader.fetch(
            f"""SELECT relation_type, source, json_agg(json_build_array(from_id, to_id)) AS ends FROM edges e
            WHERE scope_id = :scope AND {moment.holds("e")} GROUP BY 1, 2"""
        )
        (pairs,) = reader.fetch(
            f"""SELECT count(*) AS total FROM (
                SELECT DISTINCT one, other FROM (
                    SELECT array_agg(record_id) AS ids FROM ({named}) named
                    WHERE NOT {moment.archived("named.record_id")} GROUP BY memory_id
                ) texts, unnest(ids) AS one, unnest(ids) AS other WHERE one < other) pairs"""
        )
        by_relation: Counter[str] = Counter()
        by_source: Counter[str] = Counter()
        for group in groups:
            by_relation[group.relation_type] += len(group.ends)
            by_source[group.source] += len(group.ends)
            for start, end in group.ends:
                neighbours[start].append(end)
                neighbours[end].append(start)
        hubs = reader.fetch(
            f"SELECT hub, {summary('hub', moment)} AS record FROM unnest(CAST(:ids AS text[])) AS hub",
            ids=nlargest(_HUBS, sorted(neighbours), key=lambda node: len(neighbours[node])),
        )
    longest, exact = diameter(neighbours, _EDGES_WALKED)
    nodes = sum(row.records for row in types)
    return Shape(
        nodes=nodes,
        stubs=sum(row.stubs for row in types),
        entity_edges=by_relation.total(),
        co_mention_edges=pairs.total,
        max_hops=longest + 1,
        max_hops_is_lower_bound=not exact,
        isolated=nodes - len(neighbours),
        by_type={row.type: row.records for row in types},
        by_relation=dict(by_relation.most_common()),
        by_source=dict(by_source.most_common()),
        hubs=[Hub(record=row.record, edges=len(neighbours[row.hub])) for row in hubs],
    )


def diameter(neighbours: Mapping[Node, Sequence[Node]], budget: int) -> tuple[int, bool]:
    """The longest of the shortest paths, and whether that is exact. After `budget` edges it is a lower bound.

    A search from one node bounds every other's eccentricity (Takes and Kosters), and only a node whose
    upper bound exceeds the longest path found can lead to a longer one.
    """
    longest, exact = 0, True
    unseen = dict.fromkeys(neighbours)
    while unseen:
        start = unseen.popitem()[0]
        distances = _distances(neighbours, start)
        cost = sum(len(neighbours[node]) for node in distances)
        for node in distances:
            unseen.pop(node, None)
        bounds = dict.fromkeys(distances, (0, len(distances) - 1))
        searches = 1
        while True:
            reach = max(distances.values())
            longest = max(longest, reach)
            for node, (low, high) in bounds.items():
                far = distances[node]
                bounds[node] = (max(low, far, reach - far), min(high, reach + far))
            if all(high <= longest for _, high in bounds.values()):
                break
            # A second search always runs: from the farthest node, it nearly always finds the answer.
            if (budget := budget - cost) < 0 and searches > 1:
                exact = False
                break
            # Alternate between the node that could lie farthest out and a central one that bounds many.
            if searches % 2:
                start = max(bounds, key=lambda node: bounds[node][1])
            else:
                unsure = (node for node, (low, high) in bounds.items() if low < high)
                start = min(unsure, key=lambda node: (bounds[node][0], -len(neighbours[node])), default=start)
            distances = _distances(neighbours, start)
            searches += 1
    return longest, exact


def _distances(neighbours: Mapping[Node, Sequence[Node]], start: Node) -> dict[Node, int]:
    distances, queue = {start: 0}, [start]
    for node in queue:
        for other in neighbours[node]:
            if other not in distances:
                distances[other] = distances[node] + 1
                queue.append(other)
    return distances
