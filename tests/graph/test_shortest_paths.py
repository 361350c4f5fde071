import random

from kith.graph import paths
from tests.harness.client import ok


def email(name):
    return f"p{name}@mail.example"


def link(api, pairs, **bounds):
    to = {"relationType": "colleague_of"} | bounds
    api.batch(
        {
            "email": email(a),
            "name": str(a),
            "relations": [to | {"toIdentity": {"kind": "email", "value": email(b)}}],
        }
        for a, b in pairs
    )


def ask(api, a, b, **more):
    return api.post("/v1/graph/path", json={"from": email(a), "to": email(b)} | more)


def found(api, a, b, **more):
    """The record ids along each path, from all pages."""
    routes, cursor = [], None
    while True:
        page = ok(ask(api, a, b, cursor=cursor, **more))
        for item in page["items"]:
            route = [item["record"]["recordId"]]
            for edge in reversed(item["path"]):
                (other,) = {edge["from"]["recordId"], edge["to"]["recordId"]} - {route[0]}
                route.insert(0, other)
            routes.append(route)
        if not (cursor := page["nextCursor"]):
            return sorted(routes)


def test_paths_are_those_that_a_plain_search_finds(api, monkeypatch):
    monkeypatch.setattr(paths, "_FIRST_CAP", 2)
    rng = random.Random(5)
    pairs = {tuple(sorted(rng.sample(range(20), 2))) for _ in range(32)} | {(30, 31)}
    link(api, sorted(pairs))
    ids = {node: api.record(email(node))["recordId"] for pair in pairs for node in pair}
    asked = [(30, min(ids)), (30, 30), *(rng.sample(sorted(ids), 2) for _ in range(25))]
    most = 0
    for a, b in asked:
        routes = [[a]]
        while routes and all(route[-1] != b for route in routes):
            seen = {node for route in routes for node in route}
            routes = [
                [*r, n] for r in routes for n in ids.keys() - seen if tuple(sorted((r[-1], n))) in pairs
            ]
        expected = sorted([ids[node] for node in route] for route in routes if route[-1] == b)
        assert found(api, a, b, limit=2) == expected
        most = max(most, len(expected))
    assert most > 2


def test_paths_follow_time_and_the_hop_limit(api):
    link(api, [(1, 2), (2, 3)], validFrom="2020-01-01")
    link(api, [(1, 3)], validFrom="2020-01-01", validTo="2021-01-01")
    assert [len(route) for route in found(api, 1, 3)] == [3]
    assert [len(route) for route in found(api, 1, 3, asOf="2020-06-01")] == [2]
    assert found(api, 1, 3, maxHops=1) == []
    assert ask(api, 1, 3, knownAt="2020-06-01").status_code == 404


def test_hubs_are_crossed_without_reading_their_edges(api, monkeypatch):
    monkeypatch.setattr(paths, "MAX_VISITS", 10)
    link(api, [*((n, f"hub{n % 3}") for n in range(60)), ("hub0", "hub1")])
    assert [len(route) for route in found(api, 0, 3) + found(api, 0, 1)] == [3, 4]
    assert ask(api, 0, 2).json()["code"] == "traversal_too_large"
