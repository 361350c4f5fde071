"""An address that two people give, or that a sync has replaced."""

from itertools import permutations

import pytest

from kith.db.engine import autocommit
from kith.db.sql import execute, fetch
from kith.domain.identity.likeness import are_strangers
from kith.ledger.addresses import find_former
from tests.harness.client import ok
from tests.harness.shapes import email, now, records, relation
from tests.imports.files import load

DESK, OLD, NEW = "buying@alder.example", "ann@alder.example", "ann@birch.example"
ANN, BOB, CAI = "Ann Lindqvist", "Robert Osei", "Cai Moreno"
CRM = {"name": "crm", "value": "1"}
SCOPE = (
    "(SELECT s.id FROM scopes s JOIN orgs o ON o.id = s.org_id WHERE o.name = :org AND s.name = 'default')"
)


def emails(api, ref, **params):
    held = api.record(ref, **params)["identities"]
    return {one["value"]: one["current"] for one in held if one["kind"] == "email"}


def holders(api):
    return [one["name"] for one in records(api) if email(DESK) | {"current": True} in one["identities"]]


def sync(api, address, **more):
    return api.save(customKey=CRM, externalId="row", name=ANN, email=address, **more)


def erase(api, reply):
    ok(api.delete(f"/v1/saves/{reply['saveId']}"))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Ann Lindqvist", "Ann Osei"),
        ("Robert Osei", "Bob Dunn"),
        ("A. Lindqvist", "Ann Osei"),
        ("Osei, Robert", "Robert Osei"),
        ("Dr Lindqvist", "Robert Osei"),
        ("Anne-Marie", "Robert Osei"),
        ("Ivan Petrov", "Иван Петров"),
        ("Wei Wang", "王伟"),
        ("Mohammed Ali", "Muhammad Aly"),
        ("Jörg Müller", "Joerg Mueller"),
        ("Purchasing Team", "Robert Osei"),
        ("Unknown User", "Robert Osei"),
        ("ann.l@alder.example", "Robert Osei"),
    ],
)
def test_names_that_may_be_one_persons(first, second):
    assert not are_strangers([first], [second])
    assert not are_strangers([second], [first])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Ann Lindqvist", "Alex Lopez"),
        ("Dr Maria Garcia", "Dr Mario Rossi"),
        ("Jan van Dijk", "Piet van Berg"),
        ("Sean O'Brien", "Mary O’Neil"),
        ("Иван Петров", "Ольга Смирнова"),
        ("王伟", "李娜"),
    ],
)
def test_names_of_two_people(first, second):
    assert are_strangers([first], [second])


def test_an_address_goes_to_the_later_of_two_people(api):
    ann = api.save(email=DESK, name=ANN, properties={"allergy": "nuts"})["recordId"]
    before = now(api)
    bob = api.save(email=DESK, name=BOB)

    assert (bob["created"], ann in bob["warnings"][0]) == (True, True)
    assert (api.record(DESK)["name"], api.record(DESK)["properties"]) == (BOB, {})
    assert (emails(api, ann), emails(api, ann, knownAt=before)) == ({DESK: False}, {DESK: True})
    assert api.record(DESK, knownAt=before)["recordId"] == ann
    assert [pair["reason"] for pair in api.pages("/v1/duplicates")] == ["shared_email"]
    assert f'former email "{DESK}"' in api.recall(query=ANN)["context"]
    api.save(email=NEW, content=f"Write to {DESK} today.")
    assert [len(api.pages(f"/v1/records/{ref}/memories")) for ref in (ann, DESK)] == [0, 1]


@pytest.mark.parametrize("batch", [False, True])
def test_people_who_alternate_are_each_found_again(api, batch):
    names = [ANN, BOB, ANN, None, "Bob Osei", None, "Ann", CAI, BOB, ANN]
    items = [{"email": DESK, "name": name} for name in names]
    replies = api.batch(items)["items"] if batch else [api.save(**item) for item in items]
    ids = [reply["recordId"] for reply in replies]
    assert [ids.index(one) for one in ids] == [0, 1, 0, 0, 1, 1, 0, 7, 1, 0]
    assert holders(api) == [ANN]


@pytest.mark.parametrize(
    "more", [{"customKey": CRM}, {"recordId": "own-1"}, {"linkedinUrl": "linkedin.com/in/ann"}]
)
def test_with_a_key_of_the_persons_own_it_is_a_rename(api, more):
    for name in (ANN, BOB):
        api.save(email=DESK, name=name, **more)
    assert [one["name"] for one in records(api)] == [BOB]


@pytest.mark.parametrize("keyed", [False, True])
def test_the_timestamp_says_who_is_later(api, keyed):
    saves = [(ANN, "2020"), (BOB, "2022"), (ANN, "2023"), (CAI, "2021")]
    for number, order in enumerate(list(permutations(saves))[::3]):
        scope = api.scope(f"order-{number}")
        for name, year in order:
            key = {"customKey": CRM | {"value": name}} if keyed else {}
            scope.save(email=DESK, name=name, timestamp=f"{year}-01-01", **key)
        note = scope.save(email=DESK, content="An old note.", timestamp="2022-06-01")
        assert (scope.record(note["recordId"])["name"], holders(scope), len(records(scope))) == (
            BOB,
            [ANN],
            3,
        )


def test_a_rules_target_is_found_by_address_and_name_and_takes_no_address(api):
    ids = {name: api.save(email=DESK, name=name)["recordId"] for name in (ANN, BOB)}
    for number, name in enumerate((ANN, BOB, CAI)):
        properties = {"manager_email": DESK, "manager_name": name}
        api.save(email=f"p{number}@mail.example", properties=properties, collectionGraph=True)
    api.settle()
    managers = {edge["to"]["name"]: edge["to"]["recordId"] for edge in api.edges(relationType="reports_to")}
    assert managers == ids | {CAI: api.record(CAI)["recordId"]}
    (edge,) = api.save(email=NEW, relations=[relation("knows", email(DESK))])["edges"]
    assert (edge["to"]["name"], holders(api)) == (BOB, [BOB])


def test_imports_find_each_person_again(api):
    for name, city in ((ANN, "Oslo"), (BOB, "Accra"), (ANN, "Bergen")):
        load(api, f"Name,Email,City\n{name},{DESK},{city}\n")
    assert {one["name"]: one["properties"]["city"] for one in records(api)} == {ANN: "Bergen", BOB: "Accra"}
    load(api, f"Name,Email,City\n{ANN},{DESK},Lund\n{BOB},{DESK},Tema\n")
    assert [(one["name"], one["properties"]["city"]) for one in records(api)] == [
        (ANN, "Lund"),
        (BOB, "Tema"),
    ]


def test_people_who_share_an_address_in_one_file_are_found_by_it(api):
    load(api, f"Name,Email\n{ANN},{DESK}\n{BOB},{DESK}\n")
    assert [api.save(email=DESK, name=name)["created"] for name in (ANN, BOB)] == [False, False]


def test_a_sync_that_keeps_its_address_takes_nothing_back_and_adds_no_row(api, server):
    def night(number):
        replies = [
            api.save(email=DESK, name=name, externalId=name, properties={"visits": number})
            for name in (BOB, ANN)
        ]
        with autocommit(server.runtime.engine) as conn:
            return [reply["warnings"] for reply in replies], [
                fetch(conn, f"SELECT count(*) FROM {table} WHERE scope_id = {SCOPE}", org=api.org_name)[0][0]
                for table in ("identity_evidence", "address_changes", "records")
            ]

    _, counts = night(0)
    assert [night(number) for number in (0, 1, 2)] == [([[], []], counts)] * 3
    assert holders(api) == [ANN]


def test_an_email_that_a_sync_replaced_is_former_until_it_is_given_again(api):
    ann = sync(api, OLD)["recordId"]
    before = now(api)
    sync(api, NEW)
    sync(api, NEW, properties={"city": "Oslo"})
    assert list(emails(api, OLD).items()) == [(NEW, True), (OLD, False)]
    assert emails(api, ann, knownAt=before) == {OLD: True}
    sync(api, OLD)
    assert emails(api, ann) == {OLD: True, NEW: False}
    again = api.save(email=NEW)
    assert emails(api, ann) == {OLD: True, NEW: True}
    erase(api, again)
    assert emails(api, ann) == {OLD: True, NEW: False}


def test_a_second_address_or_a_version_without_one_makes_none_former(api):
    sync(api, OLD)
    api.save(customKey=CRM, email=NEW)
    api.save(customKey=CRM, email=DESK, externalId="billing")
    sync(api, OLD, properties={"city": "Oslo"})
    sync(api, None)
    assert emails(api, OLD) == {OLD: True, NEW: True, DESK: True}


def test_the_versions_of_a_sync_may_come_in_any_order(api):
    for number, order in enumerate(permutations([(OLD, "2020"), (NEW, "2021"), (OLD, "2022")])):
        scope = api.scope(f"order-{number}")
        for address, year in order:
            sync(scope, address, timestamp=f"{year}-01-01")
        assert emails(scope, NEW) == {OLD: True, NEW: False}, order


def test_an_old_save_does_not_bring_back_a_key_that_was_given_up(api):
    ann = api.save(customKey=CRM, email=OLD, timestamp="2020-01-01")["recordId"]
    api.save(customKey=CRM, removeIdentities=[email(OLD)], timestamp="2022-01-01")
    api.save(customKey=CRM, email=OLD, timestamp="2021-01-01")
    assert emails(api, ann) == {}
    api.save(customKey=CRM, email=OLD, timestamp="2023-01-01")
    assert emails(api, ann) == {OLD: True}


def test_a_former_address_pulls_nobody_else_in(api):
    ann = [sync(api, address) for address in (DESK, NEW)][-1]["recordId"]
    other = api.save(customKey={"name": "erp", "value": "7"})["recordId"]
    assert api.save(customKey={"name": "erp", "value": "7"}, email=DESK)["recordId"] == other
    assert (emails(api, ann), api.record(DESK)["recordId"]) == ({NEW: True, DESK: False}, other)


def test_an_erasure_gives_the_address_to_the_last_who_is_left(api):
    _, bob, cai = (api.save(email=DESK, name=name) for name in (ANN, BOB, CAI))
    ok(api.delete(f"/v1/records/{bob['recordId']}"))
    assert holders(api) == [CAI]
    note = api.save(email=DESK, name=CAI, content="Hello.")
    erase(api, cai)
    assert holders(api) == [CAI]
    erase(api, note)
    assert holders(api) == [ANN]


def test_a_merge_and_its_undo_leave_each_their_own(api):
    ann, bob = (api.save(email=DESK, name=name)["recordId"] for name in (ANN, BOB))
    ok(api.post(f"/v1/records/{bob}/merge", json={"into": ann}))
    assert (emails(api, ann), api.pages("/v1/duplicates")) == ({DESK: True}, [])
    for name in (ANN, BOB):
        api.save(email=DESK, name=name, properties={"desk": name})
    ok(api.post(f"/v1/records/{bob}/unmerge"))
    assert [api.record(one)["properties"]["desk"] for one in (ann, bob)] == [ANN, BOB]
    assert holders(api) == [BOB]


def test_an_upgrade_finds_the_former_emails_in_stored_versions(api, server):
    sync(api, OLD)
    before = now(api)
    sync(api, NEW)
    with autocommit(server.runtime.engine) as conn:
        (scope,) = fetch(conn, f"SELECT {SCOPE}", org=api.org_name)[0]
        execute(conn, "DELETE FROM address_changes WHERE scope_id = :scope", scope=scope)
        assert emails(api, OLD) == {OLD: True, NEW: True}
        find_former(conn, scope)
    assert (emails(api, OLD), emails(api, OLD, knownAt=before)) == ({OLD: False, NEW: True}, {OLD: True})
