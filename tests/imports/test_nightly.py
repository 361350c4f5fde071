"""What a night's file does: blanks, deletions, merges, late and complete files, notes, previews and undo."""

import pytest

from tests.harness.client import ok
from tests.imports.files import counts, keys, links, load, records, refusal

OLA = "ola@fjord.example"
PEOPLE = "Record ID,First Name,Last Name,Email,Job Title,Company\n"
DEALS = "Record ID,Deal Name,Deal Stage,Amount,Last Modified Date\n"


def person(title="CFO", company="Fjord Air", email=OLA):
    return f"{PEOPLE}7,Ola,Berg,{email},{title},{company}\n"


def deals(api, *names):
    return sorted((one["name"], *map(one["properties"].get, names)) for one in records(api, "deal"))


def notes(api, ref):
    return [(one["text"], one["timestamp"][:10]) for one in api.read(f"/v1/records/{ref}/memories")["items"]]


def undo(api, report):
    assert ok(api.delete(f"/v1/imports/{report['importId']}"))["status"] == "undone"


def test_a_blank_ends_the_sources_own_value_and_no_other(api):
    load(api, person())
    api.save(email=OLA, properties={"job_title": "CFO"})
    report = load(api, person("", ""))
    assert (counts(report), report["ended"], api.edges()) == ({"updated": 1}, 2, [])
    assert api.record(OLA)["properties"].get("job_title") == "CFO"
    assert "company_name" not in api.record(OLA)["properties"]


def test_a_value_that_returns_has_two_spells(api):
    for title in ("CFO", "", "CFO"):
        load(api, person(title))
        assert api.record(OLA)["properties"].get("job_title", "") == title


def test_in_json_a_null_ends_a_value_and_a_missing_key_does_not(api):
    load(api, '{"id":"1","name":"Ola Berg","company":"Fjord Air","job_title":"CFO","city":"Oslo"}')
    load(
        api,
        '{"id":"1","name":"Ola Berg","company":null}\n{"id":"2","name":"Ida Rud","job_title":null,"city":"Bern"}',
    )
    assert (api.record("Ola Berg")["properties"], api.edges()) == ({"job_title": "CFO", "city": "Oslo"}, [])


def test_a_missing_column_keeps_its_edges_beside_those_of_the_same_type(api):
    load(api, "Record ID,Deal Name,Associated Company IDs,Associated Contact IDs\n5,Fleet,80,7\n")
    load(api, "Record ID,Deal Name,Associated Company IDs\n5,Fleet,81\n")
    ends = sorted(keys(api.record(one["to"]["recordId"]), "customKey") for one in api.edges())
    assert ends == [["7"], ["81"]]


@pytest.mark.parametrize("mapping", [None, {"validFrom": "Last Modified Date"}])
def test_a_late_file_goes_into_history(api, mapping):
    load(api, f"{DEALS}5,Fleet won,Won,9,2026-03-09\n", mapping)
    assert counts(load(api, f"{DEALS}5,Fleet,Offer,8,2026-03-02\n", mapping)) == {"unchanged": 1}
    assert deals(api, "stage", "amount") == [("Fleet won", "Won", 9)]
    assert api.record("Fleet won", asOf="2026-03-05")["properties"]["stage"] == "Offer"


def test_a_late_file_still_gives_what_the_newer_one_had_no_column_for(api):
    load(api, f"{DEALS}5,Fleet,Lead,7,2026-03-01\n")
    load(api, "Record ID,Deal Name,Deal Stage,Last Modified Date\n5,Fleet,Won,2026-03-09\n")
    load(api, f"{DEALS}5,Fleet,Offer,8,2026-03-05\n")
    assert deals(api, "stage", "amount") == [("Fleet", "Won", 8)]


def test_a_deleted_row_archives_its_record_until_its_next_row(api):
    file = "id,name,company,_fivetran_deleted\n1,Ola Berg,Fjord Air,{}\n"
    load(api, file.format("false"))
    (ola,) = records(api, "contact")
    assert load(api, file.format("true"))["archived"] == 1
    assert (records(api, "contact"), api.edges(), api.record(ola["recordId"])["isArchived"]) == ([], [], True)
    load(api, file.format("false"))
    assert links(api, "works_at") == [("Ola Berg", "Fjord Air")]


def test_a_complete_file_archives_what_it_lacks_and_needs_force_for_much(api):
    def file(count):
        return "Record ID,Deal Name\n" + "".join(
            f"{number},Deal {number}\n" for number in range(1, count + 1)
        )

    load(api, file(20))
    assert load(api, file(19))["archived"] == 0
    assert load(api, file(18), complete=True, dryRun=True)["archived"] == 2
    assert (load(api, file(18), complete=True)["archived"], len(deals(api))) == (2, 18)
    assert refusal(api, file(9), complete=True)["code"] == "too_many_missing"
    assert "cut off" in refusal(api, file(17) + "18", complete=True)["detail"]
    assert load(api, file(9), complete=True, force=True)["archived"] == 9
    assert (counts(load(api, file(20))), len(deals(api))) == ({"updated": 11, "unchanged": 9}, 20)


def test_an_old_complete_file_does_not_archive_what_came_after_it(api):
    old = f"{DEALS}5,Fleet,Offer,8,2026-03-02\n"
    load(api, f"{old}6,Depot,Lead,1,2026-03-09\n", complete=True)
    assert "may be an old one" in load(api, old, complete=True)["warnings"][0]
    assert len(deals(api)) == 2


def test_a_merge_in_the_crm_is_a_merge_and_the_survivors_values_hold(api):
    head = "Id,FirstName,LastName,Title,IsDeleted,MasterRecordId\n"
    kept, lost = "0037a00000QwErA", "0037a00000QwErB"
    load(api, f"{head}{kept},Ola,Berg,CFO,false,\n{lost},Olav,Berg,Clerk,false,\n")
    merging = load(api, f"{head}{lost},Olav,Berg,Clerk,true,{kept}\n")
    load(api, f"{head}{kept},Ola,Berg,CFO,false,\n", complete=True)
    (ola,) = records(api, "contact")
    assert (merging["merged"], ola["name"], ola["properties"]["job_title"]) == (1, "Ola Berg", "CFO")
    assert len(keys(ola, "customKey")) == 2


def test_a_survivors_row_may_list_the_ids_that_it_took(api):
    head = "Record ID,First Name,Last Name,Merged Contact IDs\n"
    load(api, f"{head}7,Ola,Berg,\n8,Olav,Berg,\n")
    merging = load(api, f"{head}7,Ola,Berg,8\n")
    assert [keys(one, "customKey") for one in records(api, "contact")] == [["7", "8"]]
    undo(api, merging)
    assert sorted(one["name"] for one in records(api, "contact")) == ["Ola Berg", "Olav Berg"]


def test_a_merged_ticket_is_gone_and_merges_no_record(api):
    mapping = {"key": "Id", "content": "Subject", "about": "Email", "mergedInto": "Master"}
    report = load(api, f"Id,Subject,Email,Master\n1,No login,{OLA},\n2,Locked out,{OLA},1\n", mapping)
    assert (report["merged"], keys(api.record(OLA), "customKey")) == (0, [])
    assert [text for text, _ in notes(api, OLA)] == ["No login"]


def test_a_changed_email_makes_the_old_one_former(api):
    for email in (OLA, "ola@gale.example"):
        load(api, person(email=email))
    emails = {one["value"]: one["current"] for one in api.record(OLA)["identities"] if one["kind"] == "email"}
    assert emails == {OLA: False, "ola@gale.example": True}


def test_a_row_that_is_fixed_updates_its_record(api):
    file = "Name,Email,City\nOla Berg,{},{}\n"
    load(api, file.format("ola(at)fjord.example", "Oslo"))
    assert counts(load(api, file.format(OLA, "Bern"))) == {"updated": 1}
    assert counts(load(api, file.format(OLA, "Bern"), complete=True)) == {"unchanged": 1}
    assert [(keys(one, "email"), one["properties"]) for one in records(api, "contact")] == [
        ([OLA], {"city": "Bern"})
    ]
    undo(api, load(api, file.format(OLA, "Ely")))
    assert load(api, file.format(OLA, ""))["ended"] == 1


def test_amounts_keep_their_currencies_and_several_names_are_several_companies(api):
    head = "Record ID,Deal Name,Amount,Associated Company,Associated Company IDs\n"
    load(api, f'{head}5,Fleet,"£1,500",Fjord Air;Gale Ltd,80;81\n6,Depot,"€2,500",,\n')
    assert deals(api, "amount", "currency") == [("Depot", 2500, "EUR"), ("Fleet", 1500, "GBP")]
    assert links(api, "deal_with") == [("Fleet", "Fjord Air"), ("Fleet", "Gale Ltd")]


def test_a_note_is_one_dated_memory_on_all_its_records_and_makes_none(api):
    head = "Record ID,Activity date,Note body,Associated Contact IDs,Associated Deal IDs\n"
    load(api, f"{head}900,2026-02-03 10:00,The budget is frozen.,7,5\n")
    assert all(one["isStub"] for one in api.pages("/v1/records"))
    load(api, person())
    load(api, f"{DEALS}5,Fleet,Offer,8,2026-01-02\n")
    assert notes(api, OLA) == notes(api, "Fleet") == [("The budget is frozen.", "2026-02-03")]
    assert len(api.recall(query="Is the budget frozen?", about="Fleet")["memories"]) == 1
    edit = load(api, f"{head}900,2026-02-01 10:00,The budget is free.,7,\n")
    assert (notes(api, OLA), notes(api, "Fleet")) == ([("The budget is free.", "2026-02-01")], [])
    undo(api, edit)
    assert notes(api, OLA) == notes(api, "Fleet") == [("The budget is frozen.", "2026-02-03")]


def test_erasing_a_contact_reaches_the_deal_that_names_her_and_no_undo_brings_her_back(api):
    load(api, person())
    head = "Record ID,Deal Name,Associated Contact,Associated Contact IDs\n"
    first, _ = (load(api, f"{head}5,{name},Ola Berg ({OLA}),7\n") for name in ("Fleet", "Fleet 2"))
    ok(api.delete(f"/v1/records/{OLA}"))
    undo(api, first)
    shown = api.get("/v1/records").text
    assert ("Fleet 2" in shown, "Berg" in shown, OLA in shown) == (True, False, False)


def test_a_dry_run_shows_what_would_change_and_stores_nothing(api):
    load(api, person())
    changes = api.read("/v1/changes")["items"]
    report = load(api, person("") + "8,Ida,Rud,,CTO,\n", dryRun=True)
    assert (counts(report), report["ended"]) == ({"created": 1, "updated": 1}, 1)
    shown = [(one["outcome"], one["name"], one["ends"]) for one in report["samples"]]
    assert shown == [("updated", "Ola Berg", ["job_title"]), ("created", "Ida Rud", [])]
    assert (api.read("/v1/changes")["items"], len(api.read("/v1/imports")["items"])) == (changes, 1)
    assert counts(load(api.scope("new"), person(), dryRun=True)) == {"created": 1}


def test_an_undo_leaves_what_came_from_elsewhere_and_what_a_later_file_repeats(api):
    first, wrong = load(api, person()), load(api, person("Clerk", "Gale", "o@gale.example"))
    api.save(email=OLA, content="Ola sails.")
    record_id = api.record(OLA)["recordId"]
    undo(api, wrong)
    assert (api.record(OLA)["properties"]["job_title"], keys(api.record(OLA), "email")) == ("CFO", [OLA])
    assert [one["name"] for one in records(api, "company")] == ["Fjord Air"]
    again = load(api, person())
    undo(api, first)
    assert (api.record(OLA)["recordId"], links(api, "works_at")) == (record_id, [("Ola Berg", "Fjord Air")])
    undo(api, again)
    undo(api, again)
    assert (api.record(OLA)["properties"], notes(api, OLA)[0][0]) == ({}, "Ola sails.")
    assert api.delete("/v1/imports/imp_0").status_code == 404
