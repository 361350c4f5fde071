"""Importing again, and imports as jobs."""

import json
from datetime import UTC, datetime

import pytest

from kith.db.sql import fetch
from kith.imports import absences, importer, mirror, parts
from kith.worker.runner import run_once
from tests.harness.client import ok
from tests.imports.files import counts, links, load, records, send

INES = "ines@alder.example"


def history(api, ref=INES):
    return api.read(f"/v1/records/{ref}/history")


def test_a_file_imported_twice_changes_nothing(api):
    file = "Name,Company\nInes Okafor,Larkfield Ltd\nMarek Dunn,Larkfield Ltd\nTomas Reyl,Larkfield Ltd\n"
    assert counts(load(api, file)) == {"created": 3}
    changes = api.read("/v1/changes")["items"]
    assert counts(load(api, file)) == {"unchanged": 3}
    assert (len(records(api, "contact")), len(records(api, "company")), len(api.edges())) == (3, 1, 3)
    assert api.read("/v1/changes")["items"] == changes


def test_a_mapping_can_say_that_a_blank_cell_changes_nothing(api):
    head = "Email,Job Title,Company,Manager ID,City\n"
    load(api, f"{head}{INES},CTO,Birch,7,Leeds\n")
    edges = [one["edgeId"] for one in api.edges()]
    assert counts(load(api, f"{head}{INES},,,,Leeds\n", {"blanks": "keep"})) == {"unchanged": 1}
    assert counts(load(api, f"{head}{INES},,,,York\n", {"blanks": "keep"})) == {"updated": 1}
    assert api.record(INES)["properties"] == {"job_title": "CTO", "company_name": "Birch", "city": "York"}
    assert len(edges) == 2
    assert sorted(one["edgeId"] for one in api.edges()) == sorted(edges)


def test_a_nightly_import_undoes_no_correction(api):
    load(api, f"Email,Job Title,Company,City\n{INES},CTO,Birch,Leeds\n")
    api.save(email=INES, properties={"job_title": "CEO"})
    ok(api.delete(f"/v1/edges/{api.edges()[0]['edgeId']}"))
    load(api, f"Email,Job Title,Company,City,Tier\n{INES},CTO,Birch,York,gold\n")
    properties = api.record(INES)["properties"]
    assert (properties["job_title"], properties["city"], api.edges()) == ("CEO", "York", [])
    load(api, f"Email,Job Title,Company,City,Tier\n{INES},CFO,Birch,York,gold\n")
    assert api.record(INES)["properties"]["job_title"] == "CFO"


def test_two_files_about_one_person_leave_each_other_alone(api):
    files = [f"Email,City,Tier\n{INES},Leeds,gold\n", f"Email,City,Team\n{INES},York,red\n"]
    for file in files:
        load(api, file)
    before = history(api)
    assert [counts(load(api, file)) for file in files] == [{"unchanged": 1}] * 2
    assert api.record(INES)["properties"] == {"city": "York", "tier": "gold", "team": "red"}
    assert history(api) == before


def test_two_systems_that_both_count_from_one_share_no_record(api):
    files = ["id,name\n1,Ines Okafor\n2,Marek Dunn\n", "id,name\n1,Lena Voss\n2,Tomas Reyl\n"]
    assert [counts(load(api, file)) for file in files * 2] == [{"created": 2}] * 2 + [{"unchanged": 2}] * 2


def test_all_rows_of_one_record_count(api):
    head = "Email,Team,Valid From,Valid To\n"
    load(api, f"{head}{INES},red,2020-01-01,\n")
    file = f"{head}{INES},blue,2021-01-01,\n{INES},red,2020-01-01,2020-06-30\n{INES},grey,soon,\n"
    assert counts(load(api, file)) == {"updated": 2, "rejectedRows": 1}
    days = ("2020-06-30T23:00:00Z", "2020-07-01", "2021-01-01")
    assert [api.record(INES, asOf=day)["properties"].get("team") for day in days] == ["red", None, "blue"]
    assert counts(load(api, file)) == {"unchanged": 2, "rejectedRows": 1}


def test_a_row_with_only_a_name_keeps_its_record_when_namesakes_come(api):
    load(api, "Name,City\nInes Okafor,Leeds\n")
    (first,) = records(api, "contact")
    api.save(name="Ines Okafor", email=INES)
    assert counts(load(api, "Name,City\nInes Okafor,York\n")) == {"updated": 1}
    assert api.record(first["recordId"])["properties"] == {"city": "York"}


def test_a_new_rule_sees_unchanged_rows(api):
    file = "Name,Mentor\nInes Okafor,Marek Dunn\n"
    load(api, file)
    rule = {"recordType": "contact", "property": "mentor", "relationType": "knows"}
    ok(api.put("/v1/rules/mentor", json=rule | {"toEntityType": "contact", "toIdentityKind": "name"}))
    assert counts(load(api, file)) == {"unchanged": 1}
    assert len(links(api, "knows")) == 1


def test_an_idempotency_key_starts_one_import(api):
    key = {"Idempotency-Key": "tonight"}
    first, second = (ok(send(api, f"Email\n{INES}\n", headers=key)) for _ in range(2))
    assert first == second == api.read(f"/v1/imports/{first['importId']}")
    assert api.read("/v1/imports")["items"] == [first]
    assert send(api, "Email\nmarek@alder.example\n", headers=key).json()["code"] == "idempotency_key_reused"
    assert api.scope("other").get(f"/v1/imports/{first['importId']}").status_code == 404


def test_an_erasure_reaches_the_ids_in_a_report(api):
    report = load(api, f"Email,Account ID\n{INES},violet-7\n")
    (unmatched,) = report["unmatched"]
    assert (unmatched["row"], unmatched["column"], unmatched["value"]) == (2, "Account ID", "violet-7")
    ok(api.delete(f"/v1/records/{INES}"))
    assert "violet" not in api.get("/v1/imports").text


@pytest.fixture
def idle(start_server, monkeypatch):
    """A server that runs no jobs, where a part is one row and a turn is one part."""
    monkeypatch.setattr(parts, "_PART_WEIGHT", 1)
    monkeypatch.setattr(importer, "_TURN_SECONDS", 0)
    return start_server(workers=False, job_backoff=0.000001)


def run_all(server):
    while run_once(server.runtime, "import") or run_once(server.runtime, "rules"):
        pass
    with server.runtime.engine.connect() as conn:
        assert not fetch(conn, "SELECT number FROM import_parts")


PEOPLE = "Email,City\n" + "".join(f"p{n}@alder.example,Leeds\n" for n in range(3))


def test_scopes_take_turns_and_an_import_that_is_cut_off_resumes(idle, monkeypatch):
    api = idle.org()
    scopes = (api, api.scope("other"))
    paths = [f"/v1/imports/{ok(send(one, PEOPLE, wait=0))['importId']}" for one in scopes]
    assert api.read("/v1/status")["pendingJobs"] == 1
    for _ in scopes:
        run_once(idle.runtime, "import")
    assert [one.read(path)["rowsDone"] for one, path in zip(scopes, paths, strict=True)] == [1, 1]

    def cut_off(*args, store=mirror.store):
        store(*args)
        raise ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(mirror, "store", cut_off)
        run_once(idle.runtime, "import")
    assert len(records(api, "contact")) == 1
    run_all(idle)
    assert (api.read(paths[0])["status"], counts(api.read(paths[0]))) == ("done", {"created": 3})


def test_a_waiting_import_does_not_bring_an_erased_record_back(idle):
    api = idle.org()
    ok(api.post("/v1/memory/save", json={"email": INES}))
    report = ok(send(api, f"Email,Manager Email\n{INES},\nmarek@alder.example,{INES}\n", wait=0))
    ok(api.delete(f"/v1/records/{INES}"))
    run_all(idle)
    assert counts(api.read(f"/v1/imports/{report['importId']}")) == {"created": 1, "skipped": 1}
    assert INES not in api.get("/v1/records").text


def test_the_command_imports_through_a_celery_worker(start_compose, tmp_path):
    kith = start_compose()
    file, mapping = tmp_path / "people.csv", tmp_path / "mapping.json"
    file.write_text("Name,Company\nInes Okafor,Birch\n")
    mapping.write_text(kith.output("import", str(file), "--dry-run"))
    assert json.loads(mapping.read_text())["name"] == ["Name"]
    assert "1 created" in kith.output("import", str(file), "--mapping", str(mapping))
    assert links(kith.api, "works_at") == [("Ines Okafor", "Birch")]
    file.write_text("Email\nnobody\n")
    failed = kith.run("import", str(file), "--json")
    assert (failed.returncode, json.loads(failed.stdout)["rejectedRows"]) == (1, 1)


def test_deals_that_share_a_name_and_have_no_id_stay_apart(api):
    def deals():
        found = (one["properties"] for one in records(api, "deal"))
        return sorted((one["company_name"], one["amount"]) for one in found)

    head = "Deal Name,Company,Amount\n"
    load(api, head + "Renewal,Alder,10\n")
    (first,) = records(api, "deal")
    report = load(api, head + "Renewal,Birch,20\nRenewal,Alder,11\nRenewal,Alder,30\n")
    assert counts(report) == {"created": 2, "updated": 1} and "share a name" in report["warnings"][0]
    assert deals() == [("Alder", 11), ("Alder", 30), ("Birch", 20)]
    assert api.record(first["recordId"])["properties"]["amount"] == 11
    assert counts(load(api, head + "Renewal,Birch,21\n")) == {"updated": 1}
    assert deals() == [("Alder", 11), ("Alder", 30), ("Birch", 21)]


@pytest.mark.parametrize("complete", [False, True])
def test_the_only_deal_of_its_name_may_change_its_company(api, monkeypatch, complete):
    monkeypatch.setattr(absences, "_MOST_ROWS", 0)
    for company in ("Alder", "Birch", "Cedar"):
        load(api, f"Deal Name,Company\nRenewal,{company}\n", complete=complete)
        assert links(api, "deal_with") == [("Renewal", company)]


def test_a_second_row_about_one_record_is_reported(api):
    report = load(api, "Name,Phone\nJo Lind,+1 212 555 0111\nJo Lind,+1 312 555 0122\n")
    assert report["warnings"] == [
        "An earlier row is about the same record, and this one's values hold: row 3."
    ]


def test_ids_that_a_spreadsheet_rounded_make_no_records_or_edges(api):
    file = "Record ID,Full Name,Email,Associated Company ID,Company\n"
    file += "{},Ines Okafor,{},{},Alder\n{},Marek Dunn,,{},Birch\n"
    load(api, file.format(123456789012, INES, 987654321012, 123456999012, 987654399999))
    report = load(api, file.format("1.23456E+11", INES, "9.87654E+11", "1.23457E+11", "9.87654E+11"))
    assert [(one["row"], one["column"], one["rowStored"]) for one in report["rejected"]] == [
        (2, "Record ID", True),
        (2, "Associated Company ID", True),
        (3, "Record ID", False),
    ]
    assert len(records(api, "contact")) == 2
    assert links(api, "works_at") == [("Ines Okafor", "Alder"), ("Marek Dunn", "Birch")]


def test_an_id_written_with_a_point_is_the_whole_number(api):
    load(api, "id,name,manager_id\n1,Ines Okafor,\n2,Marek Dunn,1.0\n")
    assert links(api, "reports_to") == [("Marek Dunn", "Ines Okafor")]


def test_a_placeholder_is_no_owner_and_no_company(api):
    file = "Email,Company,Contact owner\n" + INES + ",{},{}\nmarek@birch.example,[not provided],No owner\n"
    load(api, file.format("Alder", "Oda Berg"))
    assert len(api.edges()) == 2
    load(api, file.format("Self-employed", "No owner"))
    assert api.edges() == []
    assert api.record(INES)["properties"] == {"employment": "Self-employed"}
    assert [one["name"] for one in records(api, "company")] == ["Alder"]


def test_a_year_of_two_digits_is_more_likely_past_than_far_ahead(api):
    born, due = (datetime.now(UTC).year + years for years in (-60, 5))
    load(api, f"Email,Born,Due\n{INES},6/25/{born % 100:02},6/25/{due % 100:02}\n")
    assert api.record(INES)["properties"] == {"born": f"{born}-06-25", "due": f"{due}-06-25"}
