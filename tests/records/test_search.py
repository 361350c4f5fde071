import pytest

from tests.harness.client import ok
from tests.harness.shapes import email, relation, site

LONG = "".join(f"{number * 7919:x}" for number in range(1500))
DEALS = {
    "Alder": {"amount": 5, "close_date": "2025-06-01", "note": "Grüße 100%", "tags": ["VIP", 7], "won": True},
    "birch": {"amount": 40.5, "close_date": "2025-06-02T01:00:00+05:00", "note": LONG + "a", "size": "10"},
    "Cedar": {"amount": 300, "close_date": "2025-06-01T23:00:00-05:00", "note": LONG + "b", "size": 9},
    "Dogwood": {"tags": ["vipers", LONG], "won": False, "size": "large"},
}
CASES = [
    ("amount", "eq", "5", "A"),
    ("amount", "ne", 5, "bCD"),
    ("amount", "gt", 5, "bC"),
    ("amount", "lte", "40.5", "Ab"),
    ("amount", "in", [300, "5"], "AC"),
    ("amount", "in", [], ""),
    ("amount", "exists", None, "AbC"),
    ("amount", "exists", False, "D"),
    ("close_date", "eq", "2025-06-01", "Ab"),
    ("close_date", "gt", "2025-06-01", "C"),
    ("close_date", "lte", "2025-06-01", "Ab"),
    ("close_date", "gte", "2025-06-01T20:00:00Z", "bC"),
    ("close_date", "lt", "2025-06-01T20:00:00Z", "A"),
    ("close_date", "in", ["2025-06-02T04:00:00Z"], "C"),
    ("note", "eq", "GRÜßE 100%", "A"),
    ("note", "eq", LONG + "B", "C"),
    ("note", "gt", LONG + "a", "AC"),
    ("note", "contains", "0%", "A"),
    ("note", "contains", "_", ""),
    ("tags", "contains", "vip", "A"),
    ("tags", "eq", 7, "A"),
    ("tags", "in", ["Vipers", "none"], "D"),
    ("tags", "eq", LONG, "D"),
    ("tags", "ne", "vip", "bCD"),
    ("won", "eq", False, "D"),
    ("size", "gt", 9, "b"),
    ("size", "eq", "9", "C"),
    ("name", "eq", "BIRCH", "b"),
    ("name", "in", ["alder", "cedar"], "AC"),
    ("name", "contains", "D", "ACD"),
    ("name", "lt", "c", "Ab"),
    ("unheard_of", "eq", 1, ""),
]


def search(api, **body):
    return ok(api.post("/v1/records/search", json=body))


def names(api, **body):
    return [record["name"] for record in search(api, **{"sort": "name"} | body)["items"]]


def where(name, op, value):
    return [{"property": name, "op": op, "value": value}]


@pytest.fixture
def deals(api):
    api.batch({"type": "deal", "name": name, "properties": given} for name, given in DEALS.items())
    api.scope("other").save(type="deal", name="Elm", properties=DEALS["Alder"])


def test_every_op_compares_values_by_their_type(api, deals):
    for name, op, value, expected in CASES:
        found = names(api, type="deal", where=where(name, op, value))
        assert "".join(one[0] for one in found) == expected, (name, op, str(value)[:30])
    assert names(api, where=where("amount", "gt", 5) + where("amount", "lt", 300)) == ["birch"]


def test_a_condition_that_cannot_hold_is_refused_by_name(api):
    for name, op, value in [
        ("amount", "gt", "many"),
        ("amount", "eq", ""),
        ("amount", "contains", 5),
        ("amount", "in", 5),
        ("amount", "eq", [5]),
        ("amount", "eq", None),
        ("amount", "exists", "maybe"),
        ("close_date", "lt", "soon"),
        ("vendors", "gt", "a"),
    ]:
        reply = api.post("/v1/records/search", json={"where": where(name, op, value)})
        assert (reply.status_code, reply.json()["code"], reply.json()["property"]) == (
            422,
            "invalid_condition",
            name,
        )
    for cursor in ("!", "e30=", "WyJ4IiwieSJd"):
        reply = api.post("/v1/records/search", json={"sort": "amount", "cursor": cursor})
        assert reply.json()["code"] == "invalid_cursor"


def test_pages_keep_the_order_with_missing_values_last(api, deals):
    for sort, expected in [
        (["-amount"], "CbAD"),
        (["close_date"], "AbCD"),
        (["size"], "CbDA"),
        (["-won", {"property": "name", "direction": "desc"}], "ADCb"),
    ]:
        found, cursor = "", None
        for _ in DEALS:
            page = search(api, sort=sort, limit=1, cursor=cursor)
            assert page["total"] == 4
            found, cursor = found + page["items"][0]["name"][0], page["nextCursor"]
        assert (found, cursor) == (expected, None)
    assert search(api, total=False)["total"] is None


def test_wide_conditions_lose_no_match(api):
    api.batch({"email": f"p{n}@mail.example", "properties": {"a": n % 2, "b": n % 5}} for n in range(600))
    assert search(api, type="contact", where=where("a", "eq", 0) + where("b", "gt", 0))["total"] == 240


def test_search_reads_both_time_axes(api):
    first = api.save(email="i@mail.example", name="Ines", properties={"city": "Oslo"}, timestamp="2020-01-01")
    known = api.record(first["recordId"])["recordedAt"]
    api.save(email="i@mail.example", name="Ines Okafor", properties={"city": "Bern"}, timestamp="2022-01-01")
    oslo = where("city", "eq", "oslo")
    assert names(api, where=oslo) == []
    assert names(api, where=oslo, asOf="2021-01-01") == ["Ines Okafor"]
    assert names(api, where=oslo + where("name", "eq", "ines"), knownAt=known) == ["Ines"]


def test_relations_and_mentions_narrow_a_search(api):
    api.save(websiteUrl="larkfield.example", name="Larkfield")
    api.save(websiteUrl="quillon.example", name="Quillon", content="The sky is blue over this harbour.")
    at = [relation("works_at", site("larkfield.example"))]
    api.save(email="m@mail.example", name="Marek", relations=at, content="Likes Blue Harbour's prices.")
    boss = relation("reports_to", email("m@mail.example"))
    api.save(email="i@mail.example", name="Ines", relations=[*at, boss], content="Is trying Quillon.")
    api.save(email="t@mail.example", name="Tomas", relations=[boss])
    staff = {"from": "larkfield.example", "steps": [{"relationType": "works_at", "direction": "in"}]}
    team = {"from": "m@mail.example", "steps": [{"relationType": "reports_to", "direction": "in"}]}
    assert names(api, relatedTo=[staff]) == ["Ines", "Marek"]
    assert names(api, relatedTo=[staff, team]) == ["Ines"]
    assert names(api, mentions="quillon.example") == ["Ines", "Larkfield"]
    assert names(api, mentions="blue harbour") == ["Larkfield", "Marek"]
    assert names(api, mentions="Quillon", relatedTo=[team]) == ["Ines"]
    assert names(api, mentions="Quillon", asOf="2001-01-01") == []
    api.document(name="Bid", value="We lost to Blue Harbour.", recordIds=["t@mail.example"])
    assert names(api, mentions="Blue Harbour", type="contact", knownAt="2999-01-01") == ["Marek", "Tomas"]


def test_a_records_keys_are_searched_like_properties(api):
    api.save(name="Ines", email="ines@alder.example", phone="+1 212 555 0111")
    api.save(name="Marek", properties={"email": "desk@birch.example"})
    api.save(name="Oda")
    for name, op, value, expected in [
        ("email", "eq", "INES@alder.example", ["Ines"]),
        ("email", "in", ["ines@alder.example", "desk@birch.example", "none"], ["Ines", "Marek"]),
        ("email", "ne", "ines@alder.example", ["Marek", "Oda"]),
        ("email", "contains", "@alder.", ["Ines"]),
        ("email", "exists", True, ["Ines", "Marek"]),
        ("email", "exists", False, ["Oda"]),
        ("phone", "eq", "(212) 555-0111", ["Ines"]),
    ]:
        assert names(api, where=where(name, op, value)) == expected, (name, op)
    assert names(api, sort="email") == ["Marek", "Ines", "Oda"]
    assert names(api, where=where("email", "eq", "ines@alder.example"), knownAt="2999-01-01") == ["Ines"]
