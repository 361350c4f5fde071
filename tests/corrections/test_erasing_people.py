"""Erasing a record takes all that surely means it and nothing else, lists the rest, and lasts."""

import hashlib

import pytest

from kith.db import idempotency
from kith.db.sql import execute, fetch
from kith.ledger.erasure import records as record_erasure
from tests.corrections.test_erasure import drain, holding, memories, save_once
from tests.harness.client import ok
from tests.harness.shapes import email, records, relation, works_at

INES, JORG = "ines@larkfield.example", "jr@birch.example"
NAME = "Jörg Wałęcki"
TRACES = ("j[öo]rg", "wa[łl][ęe]cki", "jr@birch")


@pytest.fixture
def own(start_server):
    return start_server()


def erase(api, ref=JORG, **params):
    return ok(api.delete(f"/v1/records/{ref}", params=params))


def places(items):
    return sorted(one["place"] for one in items)


def load(api, rows, record_type="contact"):
    return ok(api.post("/v1/imports", params={"wait": 30, "type": record_type}, files={"file": rows}))


@pytest.mark.parametrize("rules_run", [True, False])
def test_an_equal_key_on_another_type_of_record_takes_nothing(api, rules_run):
    api.save(websiteUrl="acme.example", name="Acme")
    api.save(email=JORG, name=NAME)
    stated = {"company_domain": "acme.example", "manager_email": JORG}
    api.save(email=INES, properties=stated, collectionGraph=rules_run)
    deal = api.save(type="deal", name="Renewal", websiteUrl="acme.example")["recordId"]
    lead = api.save(type="lead", email=JORG)["recordId"]
    before = api.read(f"/v1/records/{INES}/history")

    assert erase(api, deal)["stillNamedIn"] == []
    assert places(erase(api, lead)["stillNamedIn"]) == ["record"]

    assert api.read(f"/v1/records/{INES}/history") == before
    report = load(api, f"Email,Name,Company Domain\n{JORG},{NAME},acme.example\n")
    assert (report["skipped"], api.record(JORG)["properties"]) == (0, {"company_domain": "acme.example"})


def test_a_former_holder_takes_only_what_pointed_at_them(api):
    desk = "buying@birch.example"
    former = api.save(email=desk, name=NAME, customKey={"name": "crm", "value": "1"})["recordId"]
    api.save(email="oda@birch.example", properties={"manager_email": desk}, collectionGraph=True)
    api.save(email=desk, name="Pia Voss", customKey={"name": "crm", "value": "2"})
    api.save(email=INES, properties={"manager_email": desk, "seats": 1}, collectionGraph=True)
    erase(api, former)
    assert api.record("oda@birch.example")["properties"] == {}
    assert api.record(INES)["properties"] == {"manager_email": desk, "seats": 1}


def test_each_place_is_erased_or_listed(own):
    api = own.org()
    keys = {"phone": "+14155550173", "customKey": {"name": "crm", "value": "hs4417"}}
    ok(save_once(api, "own", email=JORG, name=NAME, aliases=["Georg Brandt"], **keys))
    deal = {"type": "deal", "name": "Renewal"}
    cell = f"Pia Voss; {NAME} ({JORG}); Oda Lind"
    ok(save_once(api, "said", **deal, speaker=NAME, content="I keep llamas.", properties={"buyers": cell}))
    stated = {"assistant_email": JORG.upper(), "manager_name": "JORG WALECKI", "desk": "(415) 555-0173"}
    stated |= {"cc": ["Brandt, Georg", "Pia Voss"], "owner": {"id": "hs4417", "since": 2020}}
    knows = relation("knows", email("oda@alder.example")) | {"label": f"met through {NAME} in May"}
    ok(save_once(api, "stated", email=INES, properties=stated, relations=[knows], collectionGraph=False))
    for text in ("Seated beside Walecki, Jorg.", "Nothing to report."):
        api.save(email=INES, externalId="note", content=text)
    api.save(email=INES, content="Lunch.", tags=["jorg-walecki"])
    api.save(type="deal", name="Jörg Wałęcki's upgrade")
    api.document(name="cv_Jorg_Walecki.pdf", value="Ten years in sales.", recordIds=[JORG])
    before = api.get("/v1/export").text.splitlines()[1:-1]

    preview = erase(api, dryRun=True)
    assert api.get("/v1/export").text.splitlines()[1:-1] == before
    erased = ok(api.delete(f"/v1/records/{JORG}", headers={"Idempotency-Key": "erase"}))

    assert preview == erased | {"dryRun": True, "erasureId": None}
    assert set(places(erased["takenFrom"])) == {"save", "speaker", "property", "label"}
    assert api.record(INES)["properties"] == {"cc": ["Pia Voss"], "owner": {"since": 2020}}
    assert api.record("Renewal")["properties"] == {"buyers": "Pia Voss; Oda Lind"}
    assert [edge["label"] for edge in api.edges()] == ["met through in May"]
    assert places(erased["stillNamedIn"]) == ["memory", "name", "record", "tags"]
    assert list(api.pages(f"/v1/erasures/{erased['erasureId']}", limit=1)) == erased["stillNamedIn"]
    for one in erased["stillNamedIn"]:
        ok(api.delete(f"/v1/saves/{one['saveId']}" if one["saveId"] else f"/v1/context/{one['documentId']}"))
    api.settle()
    assert api.read(f"/v1/erasures/{erased['erasureId']}")["items"] == []
    assert holding(own, *TRACES, "georg", "llama", "hs4417", "555.?0173") == []


def test_beside_a_namesake_a_bare_name_is_listed_and_kept(api):
    api.save(email=JORG, name=NAME)
    api.save(email="jorg@alder.example", name="Jorg Walecki")
    api.save(email=INES, properties={"sponsor": NAME, "buyer": f"{NAME} <{JORG}>"}, content=f"Met {NAME}.")
    api.save(type="deal", name="Renewal", speaker=NAME, content="I agree.")
    erased = erase(api)
    assert places(erased["stillNamedIn"]) == ["memory", "property", "speaker"]
    assert api.record(INES)["properties"] == {"sponsor": NAME}
    assert len(memories(api, "Renewal")) == 1


@pytest.mark.parametrize(
    "value", ["Mary Ann Lee", "Ann Lee-Smith", "Ann Lee Consulting", "Ann Lee (ann@alder.example)", "A. Lee"]
)
def test_a_name_that_may_be_anothers_is_listed_and_kept(api, value):
    api.save(email=JORG, name="Ann Lee", customKey={"name": "crm", "value": "17"})
    stated = {"sponsor": value, "seats": "17", "other": "Joann Leeds"}
    api.save(email=INES, properties=stated)
    assert [one["property"] for one in erase(api)["stillNamedIn"]] == ["sponsor"]
    assert api.record(INES)["properties"] == stated


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("Sean O'Brien", "SEAN O’BRIEN"),
        ("Ute Groß", "Gross, Ute"),
        ("Иван Петров", "ИВАН ПЕТРОВ"),
        ("田中太郎", "田中太郎"),
    ],
)
def test_a_name_goes_in_any_spelling(api, name, written):
    api.save(email=JORG, name=name)
    api.save(email=INES, properties={"sponsor": written})
    erase(api)
    assert api.record(INES)["properties"] == {}


def test_the_list_goes_on_from_the_replys_cursor(api, monkeypatch):
    monkeypatch.setattr(record_erasure, "MAX_PAGE", 2)
    api.save(email=JORG, name=NAME)
    saved = [api.save(email=INES, content=f"Call {day} with {NAME}.")["saveId"] for day in range(3)]
    erased = erase(api)
    rest = api.read(f"/v1/erasures/{erased['erasureId']}", cursor=erased["nextCursor"])["items"]
    assert [one["saveId"] for one in erased["stillNamedIn"] + rest] == saved
    assert erased["stillNamedCount"] == 3


def test_a_kept_reply_of_a_merge_loses_an_erased_value(own):
    api = own.org()
    kept = ok(save_once(api, "kept", email=INES))
    saved = api.save(email=INES, properties={"city": "Halloway"})
    twin = api.save(email="ines@mail.example")["recordId"]

    def merge():
        return api.post(f"/v1/records/{twin}/merge", json={"into": INES}, headers={"Idempotency-Key": "m"})

    assert "Halloway" in merge().text
    ok(api.delete(f"/v1/saves/{saved['saveId']}"))
    assert merge().json()["code"] == "erased"
    assert ok(save_once(api, "kept", email=INES)) == kept
    assert holding(own, "halloway") == []


def test_an_erasure_reads_only_the_replies_that_it_clears(own):
    own.org().save(email=INES)
    with own.runtime.engine.connect() as conn:
        scope_id = fetch(conn, "SELECT max(id) AS id FROM scopes")[0].id
        sql = """INSERT INTO replies (scope_id, key, part, request_digest, reply)
            SELECT :scope, n, 0, '', jsonb_build_array(jsonb_build_object('saveId', 's' || n, 'recordId', 'r'))
            FROM generate_series(1, 2000) n"""
        execute(conn, sql, scope=scope_id)
        sql = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = 'replies'::regclass"
        ((before,),) = fetch(conn, sql)
        idempotency.forget(conn, scope_id, ["s7"], ["r"])
        idempotency.forget_remarks(conn, scope_id, bool)
        assert fetch(conn, sql)[0][0] - before < 10
        assert fetch(conn, "SELECT key FROM replies WHERE reply IS NULL") == [("7",)]


def test_an_import_brings_nobody_back_until_a_save_has(own):
    api = own.org()
    head = "Email,Name,Manager Email,Sponsor,Title\n"
    rows = f"{head}{JORG},{NAME},,,CTO\n{INES},Ines Okafor,{JORG},{NAME} ({JORG}),CFO\n"
    load(api, rows)
    erase(api)
    for again in (rows, rows.replace("CFO", "CEO").replace("CTO", "COO")):
        report = load(api, again)
        api.settle()
        assert report["skipped"] == 1 and "erased" in str(report["warnings"])
        assert holding(own, *TRACES) == []
    assert api.record(INES)["properties"] == {"job_title": "CEO"}

    api.save(email=JORG)
    assert load(api, rows)["skipped"] == 0
    assert api.record(JORG)["name"] == NAME


def test_an_import_takes_a_namesake_and_an_addresss_next_holder(api):
    load(api, f"Email,Name\n{JORG},{NAME}\n")
    erase(api)
    assert load(api, f"Email,Name\n{JORG},Pia Voss\njorg@alder.example,{NAME}\n")["created"] == 2


def test_an_import_skips_an_erased_deal_and_not_its_namesake(api):
    load(api, "Deal Name,Company\nRenewal,Alder\n", "deal")
    erase(api, "Renewal")
    report = load(api, "Deal Name,Company\nRenewal,Alder\nRenewal,Birch\n", "deal")
    assert (report["skipped"], report["created"]) == (1, 1)


def test_an_unchanged_sync_brings_nobody_back(own):
    api = own.org()
    his = {"email": JORG, "name": NAME, "externalId": "crm"}
    hers = {"email": INES, "externalId": "crm", "relations": [relation("knows", email(JORG))]}
    hers |= {"properties": {"manager_email": JORG, "sponsor": NAME}, "collectionGraph": True}
    said = {"type": "deal", "name": "Renewal", "externalId": "call", "speaker": NAME, "content": "Llamas!"}
    for save in (his, hers, said):
        api.save(**save)
    erase(api)

    assert api.post("/v1/memory/save", json=his).json()["code"] == "erased"
    for save in (hers, said, hers | {"tags": ["new"]}, said | {"properties": {"amount": 5}}):
        assert {drop["reason"] for drop in api.save(**save)["dropped"]} == {"erased"}
    api.settle()
    assert holding(own, *TRACES, "llama") == []
    assert api.save(email=JORG)["created"]
    api.save(**his)
    assert api.record(JORG)["name"] == NAME


@pytest.mark.parametrize("by_save", [False, True])
def test_a_chosen_id_does_not_outlive_its_record(start_server, by_save):
    server = start_server(workers=False)
    api, chosen = server.org(), "walecki-j"
    save = {"recordId": chosen, "email": JORG, "properties": {"city": "Oslo"}}
    saved = ok(api.post("/v1/memory/save", json=save, headers={"Idempotency-Key": "a"}))
    ok(api.post("/v1/memory/save", json={"email": INES}))
    ok(api.post(f"/v1/records/{chosen}/merge", json={"into": INES}, headers={"Idempotency-Key": "b"}))
    ok(api.post(f"/v1/records/{chosen}/unmerge", headers={"Idempotency-Key": "c"}))
    cursor = api.read("/v1/changes")["resumeCursor"]

    ok(api.delete(f"/v1/saves/{saved['saveId']}" if by_save else f"/v1/records/{chosen}"))

    assert holding(server, "walecki") == []
    changes = api.read("/v1/changes", cursor=cursor)["items"]
    deleted = [one["id"] for one in changes if (one["kind"], one["action"]) == ("record", "deleted")]
    assert deleted == [f"erased_{hashlib.sha256(chosen.encode()).hexdigest()}"]
    drain(server)
    assert api.settle()["failedJobs"] == 0


@pytest.mark.parametrize("correction", ["end", "reject", "displace"])
def test_a_corrections_copy_goes_with_its_original(own, correction):
    api = own.org()
    api.save(email=INES, name="Ines Okafor")
    stated = {"properties": {"company_name": "Halloway"}, "timestamp": "2020-01-01", "collectionGraph": True}
    saved = api.save(email=INES, **stated)
    (edge,) = api.edges()
    if correction == "displace":
        api.save(email=INES, relations=[works_at("Alder")])
    else:
        path = f"/v1/edges/{edge['edgeId']}"
        ok(api.post(f"{path}/end") if correction == "end" else api.delete(path))
    ok(api.delete(f"/v1/saves/{saved['saveId']}"))
    api.settle()
    assert holding(own, "halloway") == []
    assert len(records(api)) == 1 + (correction == "displace")


def test_a_correction_stays_while_another_save_states_the_fact(api):
    stated = {"email": INES, "properties": {"company_name": "Halloway"}, "collectionGraph": True}
    first = api.save(**stated, timestamp="2020-01-01")
    api.save(**stated, timestamp="2021-01-01")
    ok(api.post(f"/v1/edges/{api.edges()[0]['edgeId']}/end"))
    ok(api.delete(f"/v1/saves/{first['saveId']}"))
    assert (api.edges(), api.record(INES)["properties"]) == ([], {})


@pytest.mark.parametrize(("erased", "title"), [(0, "Head of Sales"), (1, "Treasurer")])
def test_an_accepted_conflict_keeps_no_value_of_an_erased_save(own, erased, title):
    api = own.org()
    saves = [
        api.save(email=INES, properties={"job_title": "Treasurer"}),
        api.save(email=INES, content="I am the Head of Sales."),
    ]
    ok(api.post(f"/v1/conflicts/{api.record(INES)['conflicts'][0]['conflictId']}/accept"))
    ok(api.delete(f"/v1/saves/{saves[erased]['saveId']}"))
    assert api.record(INES)["properties"] == {"job_title": title}
    assert "assertions" not in holding(own, ("treasurer", "head of sales")[erased])
