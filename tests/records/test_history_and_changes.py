from concurrent.futures import ThreadPoolExecutor

from tests.harness.client import ok
from tests.harness.shapes import relation, site

INES = "ines@larkfield.example"


class Feed:
    def __init__(self, api):
        self.api, self.cursor = api, api.read("/v1/changes")["resumeCursor"]

    def poll(self, limit=1000):
        page = self.api.read("/v1/changes", cursor=self.cursor, limit=limit)
        self.cursor = page["resumeCursor"]
        return [(item["kind"], item["id"], item["action"]) for item in page["items"]]


def test_history_has_every_version_on_both_axes(api):
    first = api.save(
        email=INES,
        properties={"city": "Oslo"},
        relations=[relation("works_at", site("a.example"))],
        timestamp="2020-01-01",
    )
    api.save(
        email=INES,
        properties={"city": "Bern"},
        relations=[relation("works_at", site("b.example"))],
        timestamp="2022-01-01",
    )
    path = f"/v1/records/{INES}/history"
    items = api.pages(path, limit=2)
    cities = [item for item in items if item["kind"] == "property"]
    assert [(one["value"], one["validTo"], bool(one["recordedTo"])) for one in cities] == [
        ("Oslo", None, True),
        ("Oslo", "2022-01-01T00:00:00Z", False),
        ("Bern", None, False),
    ]
    assert cities[0]["evidence"][0]["saveId"] == first["saveId"]
    assert [item["relationType"] for item in items if item["kind"] == "edge"] == ["works_at"] * 3
    assert [item["recordedTo"] for item in api.pages(path, knownAt=items[0]["recordedAt"])] == [None, None]
    assert {item.get("value") for item in api.pages(path, asOf="2021-01-01")} == {"Oslo", None}
    assert len(api.pages("/v1/records/a.example/history")) == 2
    assert api.get(path, params={"cursor": "eA=="}).json()["code"] == "invalid_cursor"


def test_conflicts_are_listed_until_they_are_settled(api):
    stated = {"job_title": "CTO", "company_name": "Larkfield"}
    known = api.record(api.save(email=INES, properties=stated, collectionGraph=True)["recordId"])[
        "recordedAt"
    ]
    text = api.save(email=INES, content="Job title: CEO\nCompany name: Quillon", collectionGraph=True)
    items = api.pages("/v1/conflicts", limit=1)
    assert {item.get("property") or item["relationType"] for item in items} == {*stated, "works_at"}
    (title,) = (item for item in items if item.get("property") == "job_title")
    assert (title["value"], title["conflicts"][0]["value"]) == ("CTO", "CEO")
    assert api.pages("/v1/conflicts", knownAt=known) == api.scope("other").pages("/v1/conflicts") == []
    ok(api.delete(f"/v1/saves/{text['saveId']}"))
    assert api.pages("/v1/conflicts") == []


def test_a_job_that_polls_during_writes_misses_nothing(api):
    feed, polled = Feed(api), []
    with ThreadPoolExecutor(3) as pool:
        writes = [
            pool.submit(api.batch, [{"email": f"p{n}.{i}@mail.example"} for i in range(5)]) for n in range(9)
        ]
        while not all(write.done() for write in writes):
            polled += feed.poll(limit=3)
    polled += feed.poll()
    assert feed.poll() == []
    assert polled == [(one["kind"], one["id"], one["action"]) for one in api.pages("/v1/changes", limit=7)]
    saved = [item["recordId"] for write in writes for item in write.result()["items"]]
    assert sorted(one[1] for one in polled if one[0] == "record") == sorted(saved)


def test_a_cursor_does_not_outlive_its_scope(api):
    scoped = api.scope("brief")
    scoped.save(email=INES)
    cursor = scoped.read("/v1/changes")["resumeCursor"]
    ok(api.delete("/v1/scopes/brief"))
    scoped.save(email=INES)
    assert scoped.get("/v1/changes", params={"cursor": cursor}).json()["code"] == "invalid_cursor"


def test_every_kind_of_write_reaches_the_feed(api):
    feed = Feed(api)

    def reports(*expected):
        assert set(expected) <= set(feed.poll())

    saved = api.save(
        email=INES, relations=[relation("works_at", site("a.example"))], content="Likes sailing."
    )
    ines, edge = saved["recordId"], saved["edges"][0]["edgeId"]
    reports(("record", ines, "created"), ("edge", edge, "created"), ("save", saved["saveId"], "created"))
    for change in (
        {"name": "Ines Okafor"},
        {"aliases": ["Nessa"]},
        {"phone": "+14155550132"},
        {"removeIdentities": [{"kind": "phone", "value": "+14155550132"}]},
        {"properties": {"city": "Oslo"}},
        {"properties": {"city": None}},
        {"content": "Job title: CTO"},
    ):
        api.save(email=INES, **change)
        reports(("record", ines, "updated"))
    api.save(email=INES, properties={"manager_email": "marek@mail.example"}, collectionGraph=True)
    (inferred,) = api.edges(relationType="reports_to")
    reports(("edge", inferred["edgeId"], "created"))
    for action in ("created", "updated"):
        document = api.document(name="Plan", value=f"It was {action}.", recordIds=[INES])["documentId"]
        reports(("document", document, action))
    ok(api.post(f"/v1/edges/{edge}/end", json={}))
    reports(("edge", edge, "updated"))
    ok(api.delete(f"/v1/edges/{inferred['edgeId']}"))
    reports(("edge", inferred["edgeId"], "deleted"))
    twin = api.save(email="nessa@mail.example", properties={"country": "Norway"})["recordId"]
    feed.poll()
    ok(api.post(f"/v1/records/{twin}/merge", json={"into": INES}))
    reports(("record", twin, "merged"), ("record", ines, "updated"))
    assert twin in {
        item.get("record", {}).get("recordId") for item in api.pages(f"/v1/records/{ines}/history")
    }
    ok(api.post(f"/v1/records/{twin}/unmerge"))
    reports(("record", twin, "unmerged"), ("record", ines, "updated"))
    memory = api.read(f"/v1/records/{ines}/memories")["items"][0]["memoryId"]
    for kind, route, target in (
        ("memory", "memories", memory),
        ("document", "context", document),
        ("save", "saves", saved["saveId"]),
        ("record", "records", ines),
    ):
        ok(api.delete(f"/v1/{route}/{target}"))
        reports((kind, target, "deleted"))
