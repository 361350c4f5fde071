"""Which record a save or a relation means."""

import pytest

from tests.harness.shapes import email, named, reasons, records, refused, relation, site, targets, works_at

INES = "ines@larkfield.example"


def hubspot(value):
    return {"name": "hubspot", "value": value}


def employee(api, address, company, **more):
    return api.save(email=address, properties={"company_name": company}, collectionGraph=True, **more)


def test_a_stub_is_promoted_in_place_whatever_the_spelling_of_its_site(api):
    spellings = ["Larkfield.example", "https://www.larkfield.example/", "http://larkfield.example:80/about"]
    edges = [
        api.save(email=f"p{n}@mail.example", relations=[relation("works_at", site(url))])["edges"][0]
        for n, url in enumerate(spellings)
    ]
    (stub,) = records(api, isStub=True)
    assert stub["createdBy"]["saveId"] == edges[0]["evidence"][0]["saveId"]

    reply = api.save(websiteUrl="larkfield.example", name="Larkfield Robotics")

    assert (reply["recordId"], reply["created"], reply["promoted"]) == (stub["recordId"], False, True)
    assert {edge["edgeId"] for edge in api.edges(record="Larkfield Robotics")} == {
        edge["edgeId"] for edge in edges
    }
    assert records(api, isStub=True) == []


@pytest.mark.parametrize("suffix", ["co.uk", "github.io", "example"])
def test_sites_under_one_suffix_are_two_companies(api, suffix):
    assert (
        api.save(websiteUrl=f"alder.{suffix}")["recordId"]
        != api.save(websiteUrl=f"birch.{suffix}")["recordId"]
    )


@pytest.mark.parametrize(
    "names", [("Fund 2", "Fund 3"), ("Fund II", "Fund III"), ("Ltd", "GmbH"), ("C++", "C#")]
)
def test_similar_company_names_are_two_companies(api, names):
    for n, name in enumerate(names):
        employee(api, f"p{n}@larkfield.example", f"Larkfield {name}")
    assert [targets(api, f"p{n}@larkfield.example") for n in (0, 1)] == [
        [f"Larkfield {name}"] for name in names
    ]


def test_a_company_name_matches_whatever_its_case_punctuation_and_legal_form(api):
    for n, name in enumerate(["Larkfield & Sons, Ltd.", "LARKFIELD AND SONS", "larkfield & sons limited"]):
        employee(api, f"p{n}@gmail.com", name)
    assert len(records(api, type="company")) == 1


def test_a_bare_name_does_not_bridge_two_legal_forms(api):
    for n, name in enumerate(["Larkfield", "Larkfield Ltd", "Larkfield GmbH"]):
        employee(api, f"p{n}@gmail.com", name)
    assert len(records(api, type="company")) == 2


@pytest.mark.parametrize("company_first", [True, False])
def test_a_name_that_agrees_with_the_mail_domain_is_that_company(api, company_first):
    steps = [
        lambda: api.save(websiteUrl="larkfield.example"),
        lambda: employee(api, INES, "Larkfield Robotics"),
    ]
    for step in steps if company_first else reversed(steps):
        step()
    (company,) = records(api, type="company")
    assert (company["name"], company["isStub"]) == ("Larkfield Robotics", False)


@pytest.mark.parametrize("address", ["ines@gmail.com", "ines@quillon.example"])
def test_a_mail_domain_that_does_not_agree_says_nothing(api, address):
    employee(api, address, "Larkfield Legal")
    (company,) = records(api, type="company")
    assert (company["name"], company["identities"]) == ("Larkfield Legal", [])


def test_a_name_and_a_site_on_one_contact_are_one_employer(api):
    employee(api, INES, "Larkfield Robotics", websiteUrl="https://www.lr.example")
    assert api.record(INES)["properties"]["company_domain"] == "lr.example"
    assert api.record("lr.example")["name"] == "Larkfield Robotics"
    assert len(api.edges(history=True)) == 1


def test_a_free_mail_domain_is_never_an_employer(api):
    reply = api.save(
        email=INES,
        websiteUrl="gmail.com",
        relations=[relation("works_at", site("gmail.com"))],
        collectionGraph=True,
    )
    assert reasons(reply) == ["invalid_identity"]
    assert records(api, type="company") == []


def test_one_site_serves_two_companies_whose_ids_or_names_differ(api):
    def company(name, **more):
        return api.save(type="company", websiteUrl="larkfield.example", name=name, **more)

    first, second = (
        company("Larkfield UK", customKey=hubspot("11")),
        company("Larkfield GmbH", customKey=hubspot("12")),
    )
    third = company("Quillon")

    assert len({reply["recordId"] for reply in (first, second, third)}) == 3
    assert [bool(reply["warnings"]) for reply in (first, second, third)] == [False, True, True]
    assert api.record("larkfield.example")["recordId"] == first["recordId"]
    assert company("Quillon")["recordId"] == third["recordId"]


def test_colleagues_share_a_phone(api):
    ids = {
        api.save(email=f"{who}@larkfield.example", phone="(415) 555-0134")["recordId"] for who in ("a", "b")
    }
    assert len(ids) == 2
    problem = refused(api, 409, "ambiguous", phone="+1 415 555 0134")
    assert {one["recordId"] for one in problem["candidates"]} == ids
    reply = api.save(email=INES, relations=[relation("knows", {"kind": "phone", "value": "415-555-0134"})])
    assert reasons(reply) == ["ambiguous"]


def test_a_phone_finds_its_one_holder_unless_the_name_disagrees(api):
    ines = api.save(email=INES, name="Ines Okafor", phone="415 555 0134")["recordId"]
    assert api.save(phone="+14155550134")["recordId"] == ines
    assert api.save(phone="+14155550134", name="Marek Dunn")["recordId"] != ines


def test_keys_are_unique_within_a_type(api):
    contact, company = api.save(customKey=hubspot(51)), api.save(type="company", customKey=hubspot("51"))
    assert api.record("contact:hubspot:51")["recordId"] == contact["recordId"]
    assert api.record("company:hubspot:51")["recordId"] == company["recordId"] != contact["recordId"]


def test_keys_of_two_full_records_conflict_and_nothing_is_stored(api):
    ids = {api.save(email=INES)["recordId"], api.save(customKey=hubspot("1"))["recordId"]}
    problem = refused(
        api, 409, "identity_conflict", email=INES, customKey=hubspot("1"), properties={"city": "Oslo"}
    )
    assert set(problem["recordIds"]) == ids
    assert [record["properties"] for record in records(api)] == [{}, {}]


def test_a_stub_is_merged_into_the_record_that_gains_its_key(api):
    (edge,) = api.save(email=INES, relations=[relation("reports_to", email("marek@larkfield.example"))])[
        "edges"
    ]
    marek = api.save(customKey=hubspot("7"), name="Marek Dunn")["recordId"]
    before = api.record(marek)["recordedAt"]

    api.save(customKey=hubspot("7"), email="MAREK@larkfield.example")

    (moved,) = api.edges(record=marek)
    assert (moved["edgeId"], moved["to"]["recordId"]) == (edge["edgeId"], marek)
    assert api.record(edge["to"]["recordId"])["recordId"] == marek
    assert records(api, isStub=True) == []
    assert api.record("marek@larkfield.example", knownAt=before)["isStub"]
    assert api.record(marek, knownAt=before)["identities"] == [
        {"kind": "customKey", "name": "hubspot", "value": "7", "current": True}
    ]


def test_an_email_moves_to_the_later_of_two_custom_keys(api):
    first, second = api.save(customKey=hubspot("1"), email=INES), api.save(customKey=hubspot("2"), email=INES)
    assert first["recordId"] != second["recordId"] == api.record(INES)["recordId"]
    assert first["recordId"] in second["warnings"][0]
    assert [one["kind"] for one in api.record(first["recordId"])["identities"] if one["current"]] == [
        "customKey"
    ]


def test_a_record_takes_the_callers_id(api):
    assert api.save(recordId="REC#ODA", name="Oda Lind")["recordId"] == "REC#ODA"
    assert api.save(recordId="REC#ODB", name="Oda Lind")["recordId"] == "REC#ODB"
    api.save(recordId="REC#ODA", properties={"city": "Oslo"})
    assert api.record("REC#ODA")["properties"] == {"city": "Oslo"}
    refused(api, 404, "unknown_record", recordId="REC#NONE")
    refused(api, 422, "type_mismatch", recordId="REC#ODA", type="company")


def test_a_key_that_is_given_up_finds_nothing(api):
    ines = api.save(email=INES)["recordId"]
    api.save(recordId=ines, email="ines@quillon.example", removeIdentities=[email(INES)])
    assert api.record(ines)["identities"] == [email("ines@quillon.example") | {"current": True}]
    assert api.save(email=INES)["created"]


def test_the_latest_name_is_shown_and_the_others_still_find_the_record(api):
    api.save(email=INES, name="Ines Reyl", timestamp="2025-01-01", aliases=["AC/DC fan"])
    api.save(email=INES, name="Ines Okafor", timestamp="2024-01-01")
    record = api.record("ines okafor")
    assert (record["name"], record["aliases"]) == ("Ines Reyl", ["AC/DC fan", "Ines Okafor"])
    assert api.record("AC/DC fan") == record


def test_fillers_and_shared_pages_are_no_keys(api):
    for name in ("Alder", "Birch"):
        api.save(name=name, websiteUrl=f"https://facebook.com/{name}", phone="n/a", email="-")
    assert [(one["type"], one["identities"], one["properties"]) for one in records(api)] == [
        ("company", [], {"website": f"https://facebook.com/{name}"}) for name in ("Alder", "Birch")
    ]
    refused(api, 422, "no_identity", email="n/a")
    refused(api, 422, "invalid_identity", email="not an address")


def test_a_name_alone_is_one_person_unless_the_companies_differ(api):
    def sam(company=None):
        return api.save(name="Sam Lee", properties={"company_name": company} if company else {})["recordId"]

    assert sam() == sam("Alder") == sam("Alder Ltd") != sam("Birch")
    refused(api, 409, "ambiguous", name="Sam Lee")


@pytest.mark.parametrize("manager_first", [True, False])
@pytest.mark.parametrize(("domain", "people"), [("larkfield.example", 2), ("quillon.example", 3)])
def test_a_name_joins_a_keyed_person_only_at_the_same_company(api, manager_first, domain, people):
    steps = [
        lambda: api.save(email=f"marek@{domain}", name="Marek Dunn"),
        lambda: api.save(email=INES, properties={"manager_name": "Marek Dunn"}, collectionGraph=True),
    ]
    for step in steps if manager_first else reversed(steps):
        step()
    assert len(records(api, type="contact")) == people


def test_managers_of_one_name_at_two_companies_are_two_people(api):
    api.batch(
        {"email": f"a@{domain}", "relations": [relation("reports_to", named("John Smith"))]}
        for domain in ("alder.example", "birch.example")
    )
    api.save(email="b@birch.example", relations=[relation("reports_to", named("John Smith"))])
    assert len(records(api, name="john smith")) == 2


def test_bad_relations_are_dropped_and_leave_no_stub(api):
    reply = api.save(
        email=INES,
        relations=[
            relation("adores", email("a@b.example")),
            relation("works_at", email("a@b.example")),
            {"relationType": "knows", "toRecordId": "nobody"},
            relation("knows", email(INES)),
            relation("knows", email("not an address")),
            works_at("Alder"),
        ],
    )
    assert sorted(reasons(reply)) == [
        "invalid_identity",
        "self_reference",
        "type_not_allowed",
        "unknown_record",
        "unknown_relation_type",
    ]
    assert [record["name"] for record in records(api, isStub=True)] == ["Alder"]


@pytest.mark.parametrize("relation_type", ["uses_vendor", "customer_of", "partners_with", "competes_with"])
def test_a_bare_name_is_of_the_type_that_the_relation_suggests(api, relation_type):
    api.save(websiteUrl="larkfield.example", relations=[relation(relation_type, named("Quillon"))])
    assert api.save(type="company", name="Quillon")["promoted"]


def test_a_rule_makes_no_name_ambiguous(api):
    api.save(websiteUrl="larkfield.example")
    api.save(type="company", name="Larkfield Robotics")
    for address in (INES, "oda@gmail.com"):
        assert employee(api, address, "Larkfield Robotics")["job"]["wrote"]["edges"] == 1


def test_erasing_the_save_that_moved_an_email_gives_it_back(api):
    first, second = api.save(customKey=hubspot("1"), email=INES), api.save(customKey=hubspot("2"), email=INES)
    assert api.delete(f"/v1/saves/{second['saveId']}").status_code == 200
    assert api.record(INES)["recordId"] == first["recordId"]


def test_digits_that_json_cannot_hold_are_refused_and_not_rounded(api):
    refused(api, 422, "invalid_property", email=INES, properties={"iban": 12345678901234567890123})
