"""The order in which saves arrive, and in which their rules run, does not show in the graph."""

from itertools import permutations

import pytest

from kith.worker.runner import run_once
from tests.harness.client import ok
from tests.harness.shapes import records

SITE, FIRM = "larkfield.example", "Larkfield Robotics"
COMPANY = {"websiteUrl": SITE, "name": FIRM}


def person(address, name=None, **properties):
    return {"email": address, "name": name, "properties": properties, "collectionGraph": True}


# Saves, and the name and aliases of each record that has a name.
STORIES = {
    "a company by name and by mail domain": (
        [COMPANY, person(f"a@{SITE}", company_name=FIRM), person("b@gmail.com", company_name=FIRM)],
        {(FIRM,)},
    ),
    "a company's short name": (
        [
            COMPANY,
            person("a@gmail.com", company_name="Larkfield", company_domain=SITE),
            person("b@gmail.com", company_name="Larkfield"),
        ],
        {(FIRM, "Larkfield")},
    ),
    "a manager's nickname": (
        [
            person(f"bob@{SITE}", "Robert Dunn"),
            person(f"a@{SITE}", manager_email=f"bob@{SITE}", manager_name="Bob Dunn"),
            person(f"b@{SITE}", manager_name="Bob Dunn"),
        ],
        {("Robert Dunn", "Bob Dunn")},
    ),
    "a stub's spellings": (
        [
            person(f"p{n}@gmail.com", company_name=name)
            for n, name in enumerate(["Alder Ltd", "ALDER", "ALDER"])
        ],
        {("Alder Ltd", "ALDER")},
    ),
}


def graph(api):
    known = {
        one["recordId"]: (
            one["name"],
            *sorted(one["aliases"]),
            frozenset(key["value"] for key in one["identities"]),
        )
        for one in records(api)
    }
    edges = {
        (known[one["from"]["recordId"]], one["relationType"], known[one["to"]["recordId"]], one["validFrom"])
        for one in api.edges(history=True)
    }
    return frozenset(known.values()), frozenset(edges)


@pytest.mark.parametrize(("saves", "names"), STORIES.values(), ids=STORIES)
def test_every_order_gives_one_graph(start_server, saves, names):
    server = start_server(workers=False)
    org, graphs = server.org(), set()
    for number, order in enumerate(permutations(enumerate(saves))):
        for rules_wait in (False, True):
            api = org.scope(f"order-{number}-{int(rules_wait)}")
            for year, save in order:
                ok(api.post("/v1/memory/save", json=save | {"timestamp": f"202{year}-01-01"}))
                while (not rules_wait or save is order[-1][1]) and run_once(server.runtime, "rules"):
                    pass
            graphs.add(graph(api))

    ((known, edges),) = graphs
    assert {one[:-1] for one in known if one[0]} == names
    assert len(edges) == sum(bool(save.get("properties")) for save in saves)


def test_somebody_elses_name_beside_a_key_is_no_alias(api):
    api.save(email=f"jane@{SITE}", name="Jane Dunn")
    api.save(**person(f"a@{SITE}", manager_email=f"jane@{SITE}", manager_name="Bob Dunn"))
    assert api.record(f"jane@{SITE}")["aliases"] == []
