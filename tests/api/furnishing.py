"""A scope with one of everything in it, for tests that call every route."""

from dataclasses import dataclass

from kith.db.sql import execute
from tests.harness.client import ok
from tests.harness.shapes import email, named, relation, site

# Every furnished scope has her, so a request can name her beside somebody else's id.
INES = "ines@larkfield.example"
# These stand in what is stored and in no ref, so a request never carries them.
SCOPE_SECRET = "quorvex"
ORG_SECRET = "blenthar"


@dataclass(frozen=True)
class Names:
    """The ways to name what was stored, each by its kind."""

    ids: dict[str, str]
    refs: dict[str, str]
    registry: dict[str, str]
    identities: list[dict[str, str]]

    @property
    def of_records(self):
        return [self.ids["record"], *self.refs.values(), *self.identities]


def add_ines(api):
    api.save(email=INES, name="Ines Okafor", content="Ines likes figs.", properties={"job_title": "CTO"})


def furnish(server, api):
    add_ines(api)
    ids, refs, identities = _records(api)
    ids["document"] = api.document(
        name=f"Plan {SCOPE_SECRET}",
        value=f"Renew {SCOPE_SECRET} in May.",
        recordIds=[ids["record"]],
        relations=[relation("uses_vendor", site(refs["domain"]))],
    )["documentId"]
    rows = f"email,{SCOPE_SECRET}\nbo@vantrel.example,yes\n"
    ids["import"] = ok(api.post("/v1/imports?wait=30", files={"file": rows}))["importId"]
    api.save(email="uma@mail.example", name="Uma Rask")
    api.save(recordId=ids["record"], content="Petra met Uma Rask.")
    ids["erasure"] = ok(api.delete("/v1/records/uma@mail.example"))["erasureId"]
    registry = _registry(api)
    api.settle()
    with server.runtime.engine.begin() as conn:
        sql = "UPDATE job_steps SET status = 'failed', error = :error WHERE job_id = :job"
        assert execute(conn, sql, error=SCOPE_SECRET, job=ids["job"])
    return Names(ids, refs | {"scope": api.read("/v1/me")["scope"]}, registry, identities)


def _records(api):
    refs = {
        "own id": "crm-7731",
        "email": "petra@vantrel.example",
        "linkedin": "https://www.linkedin.com/in/petra-ulm",
        "phone": "+14155550173",
        "custom key": "contact:hubspot:hs4417",
        "custom key's value": "hs4417",
        "name": "Petra Ulmsted",
        "domain": "vantrel.example",
    }
    api.save(websiteUrl=refs["domain"], name=f"{SCOPE_SECRET} Ltd")
    # A likely duplicate.
    api.save(type="company", name=f"{SCOPE_SECRET} GmbH")
    saved = api.save(
        email=refs["email"],
        linkedinUrl=refs["linkedin"],
        phone=refs["phone"],
        customKey={"name": "hubspot", "value": "hs4417"},
        name=f"Petra {SCOPE_SECRET}",
        aliases=[refs["name"]],
        content=f"Petra wants {SCOPE_SECRET} packaging.",
        conversationId=refs["own id"],
        properties={"job_title": SCOPE_SECRET},
        relations=[relation("works_at", site(refs["domain"])), relation("related_to", email(INES))],
    )
    record_id = saved["recordId"]
    # A conflict with the stated title.
    api.save(recordId=record_id, content="I am the Head of Sales.")
    api.save(recordId=refs["own id"], email="olu@vantrel.example", name=f"Olu {SCOPE_SECRET}")
    api.save(email="jun@vantrel.example")
    merged = api.save(email="p.u@vantrel.example")["recordId"]
    ok(api.post(f"/v1/records/{merged}/merge", json={"into": record_id}))
    ended = api.save(recordId=record_id, timestamp="2020-01-01", relations=[relation("knows", email(INES))])[
        "edges"
    ][0]["edgeId"]
    ok(api.post(f"/v1/edges/{ended}/end"))
    api.save(recordId=record_id, content="I am the Head of Product.")
    disputed, dismissed = (conflict["conflictId"] for conflict in api.record(record_id)["conflicts"])
    ok(api.post(f"/v1/conflicts/{dismissed}/dismiss"))
    ids = {
        "ended edge": ended,
        "dismissed conflict": dismissed,
        "record": record_id,
        "merged record": merged,
        "save": saved["saveId"],
        "edge": saved["edges"][0]["edgeId"],
        "memory": api.read(f"/v1/records/{record_id}/memories")["items"][-1]["memoryId"],
        "conflict": disputed,
        "job": saved["job"]["jobId"],
    }
    identities = [
        email(refs["email"]),
        named(refs["name"]),
        email("jun@vantrel.example"),
        site(refs["domain"]),
        {"kind": "phone", "value": refs["phone"]},
        {"kind": "linkedinUrl", "value": refs["linkedin"]},
        {"kind": "customKey", "name": "hubspot", "value": "hs4417"},
    ]
    return ids, refs, identities


def _registry(api):
    names = {"relation type": "underwrites", "property": "shoe_size", "rule": "contact_cobbler"}
    ok(api.put(f"/v1/relation-types/{names['relation type']}", json={"description": ORG_SECRET}))
    ok(api.put(f"/v1/properties/contact/{names['property']}", json={"description": ORG_SECRET}))
    rule = {"recordType": "contact", "property": ORG_SECRET, "relationType": "related_to"}
    ends = {"toEntityType": "company", "toIdentityKind": "name"}
    ok(api.put(f"/v1/rules/{names['rule']}", json=rule | ends))
    return names
