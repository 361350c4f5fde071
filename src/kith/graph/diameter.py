"""The longest shortest path of an undirected graph, from as few searches as its bounds allow."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def diameter(neighbours: Mapping[Node, Sequence[Node]], budget: int) -> tuple[int, bool]:
    """Gives the length, and whether it is exact. It is a lower bound once `budget` edges have been walked.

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
