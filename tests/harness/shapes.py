"""Short ways to write requests, and to read edges."""


def site(domain):
    return {"kind": "websiteUrl", "value": domain}


def email(address):
    return {"kind": "email", "value": address}


def named(name, type=None):
    return {"kind": "name", "value": name} | ({"type": type} if type else {})


def relation(relation_type, identity, **more):
    return {"relationType": relation_type, "toIdentity": identity, **more}


def works_at(name, **more):
    return relation("works_at", named(name), **more)


def records(api, **params):
    return api.read("/v1/records", limit=1000, **params)["items"]


def targets(api, record, relation_type="works_at", **params):
    found = api.edges(record=record, relationType=relation_type, direction="out", **params)
    return sorted(edge["to"]["name"] for edge in found)


def timeline(api, record, relation_type="works_at", **params):
    """Each interval as its target's name, its first day and the day that it ended."""
    found = api.edges(record=record, relationType=relation_type, history=True, **params)
    return [
        (edge["to"]["name"], *(time and time[:10] for time in (edge["validFrom"], edge["validTo"])))
        for edge in sorted(found, key=lambda edge: (edge["validFrom"] or "", edge["to"]["name"]))
    ]


def reasons(reply):
    return [drop["reason"] for drop in reply["dropped"]]


def refused(api, status, code, **body):
    response = api.post("/v1/memory/save", json=body)
    assert (response.status_code, response.json().get("code")) == (status, code), response.text
    return response.json()


def now(api):
    """A time on the database's clock, after every earlier write of the org and before every later one."""
    clock = api.scope("clock")
    return clock.record(
        clock.save(name="tick", customKey={"name": "n", "value": len(api._scoped)})["recordId"]
    )["recordedAt"]
