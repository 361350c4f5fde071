"""Names and values are found without regard to case, accents and the kind of apostrophe."""

import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kith.config import Settings
from kith.db.comparable import fold_value, folded_copy, folded_of, text_of
from kith.db.engine import connect
from kith.db.migrate import migrate
from kith.db.sql import as_json, fetch
from kith.domain.language.folding import fold
from tests.harness.client import ok
from tests.harness.server import run_server
from tests.records.test_search import names, search, where

SPELLINGS = [
    ("Jörg Rödiger", "jorg rodiger"),
    ("Łucja Wałęcka", "Lucja Walecka"),
    ("Søren Bjørnvik", "SOREN BJORNVIK"),
    ("Þórður Sæmundsson", "Thordur Saemundsson"),
    ("Işıl Đurić", "Isil Duric"),
    ("Soﬁe Großcœur", "Sofie Grosscoeur"),
    ("Ħanna Ŋuolja", "Hanna Nuolja"),
    (unicodedata.normalize("NFD", "Thảo Nguyễn"), "Thao Nguyen"),
    ("Maeve O’Brien", "Maeve O'Brien"),
    ("Luca D´Amico", "Luca Dʼamico"),
    ("Awa N`Diaye", "Awa N‘Diaye"),
    ("Ελένη Δούκας", "ΕΛΕΝΗ ΔΟΥΚΑΣ"),
]
BOTH_WAYS = pytest.mark.parametrize(
    "pairs", [SPELLINGS, [pair[::-1] for pair in SPELLINGS]], ids=["to", "fro"]
)


@pytest.fixture(scope="module")
def url(databases):
    """A database in whose locale only A to Z have a case."""
    databases.run("CREATE DATABASE bytewise LOCALE_PROVIDER libc LOCALE 'C' TEMPLATE template0")
    with databases.empty() as other:
        yield other.replace(other.partition("?")[0].rpartition("/")[2] + "?", "bytewise?")
    databases.run("DROP DATABASE bytewise WITH (FORCE)")


@pytest.fixture(scope="module")
def engine(url):
    engine = connect(url, Settings())
    migrate(engine)
    yield engine
    engine.dispose()


@pytest.fixture(scope="module")
def server(url, engine, embedder, tmp_path_factory):
    with run_server(Settings(database_url=url, data_dir=tmp_path_factory.mktemp("data")), embedder) as server:
        yield server


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")))
@example("ÖREBRO")
@example("A`B")
def test_postgres_compares_what_python_folds(engine, text):
    copy = folded_copy(text)
    sql = f"""SELECT {text_of(folded_of())} AS compared
        FROM (SELECT CAST(:value AS jsonb) AS value, CAST(:copy AS jsonb) AS folded) p"""
    with engine.connect() as conn:
        (row,) = fetch(conn, sql, value=as_json(text), copy=copy and as_json(copy))
    assert row.compared == fold_value(text)


@pytest.mark.parametrize(("one", "other"), [("мой", "мои"), ("かき", "かぎ"), ("कल", "कुल"), ("하", "한")])
def test_a_mark_that_makes_another_letter_stays(one, other):
    assert fold(one) not in fold(other)
    assert fold(other) not in fold(one)


@BOTH_WAYS
def test_a_name_is_found_every_way(api, pairs):
    api.batch({"name": stored} for stored, _ in pairs)
    everyone = {stored for stored, _ in pairs}
    for stored, typed in pairs:
        record = api.record(typed)
        assert record["name"] == stored
        assert [one["name"] for one in api.pages("/v1/records", name=typed)] == [stored]
        for op, value in [("eq", typed), ("in", [typed, "nobody"]), ("contains", typed[2:])]:
            assert names(api, where=where("name", op, value)) == [stored], (op, typed)
        between = where("name", "gte", typed) + where("name", "lte", typed)
        assert names(api, where=between) == names(api, where=between, knownAt="2999-01-01") == [stored]
        assert set(names(api, where=where("name", "ne", typed))) == everyone - {stored}
        found = api.recall(query=f"What is {typed}´s job?", arms=["entity"])["records"]
        assert [one["recordId"] for one in found] == [record["recordId"]], typed
    for stored, typed in pairs:
        assert api.record(stored)["recordId"] == api.save(name=typed)["recordId"]
    assert len(api.pages("/v1/records")) == len(pairs)


@BOTH_WAYS
def test_a_value_is_found_every_way(api, pairs):
    api.batch(
        {"name": f"P{n}", "properties": {"patron": stored, "guests": ["Ann", stored]}}
        for n, (stored, _) in enumerate(pairs)
    )
    for n, (_, typed) in enumerate(pairs):
        for conditions in (
            *(where(name, "eq", typed) for name in ("patron", "guests")),
            *(where(name, "in", [typed]) for name in ("patron", "guests")),
            where("patron", "contains", typed[2:]),
            where("guests", "contains", typed),
            where("patron", "gte", typed) + where("patron", "lte", typed),
        ):
            assert names(api, where=conditions) == [f"P{n}"], conditions
        assert f"P{n}" not in names(api, where=where("guests", "ne", typed))
        found = api.recall(query=typed.split()[1], arms=["keyword"])["records"]
        assert [one["name"] for one in found] == [f"P{n}"], typed


@BOTH_WAYS
def test_a_text_is_found_and_linked_whether_it_comes_before_the_name_or_after(api, pairs):
    def notes(when):
        api.batch(
            {"name": f"{when}{n}", "content": f"Saw {stored}ʼs boat {when}."}
            for n, (stored, _) in enumerate(pairs)
        )

    notes("early")
    for n, (_, typed) in enumerate(pairs):
        assert names(api, mentions=typed) == [f"early{n}"], typed
    api.batch({"name": typed} for _, typed in pairs)
    notes("late")
    for n, (stored, typed) in enumerate(pairs):
        assert names(api, mentions=typed) == [f"early{n}", f"late{n}"], typed
        found = api.recall(query=typed.split()[1], arms=["keyword"])["memories"]
        assert [stored in one["text"] for one in found] == [True, True], typed


def test_pages_are_sorted_by_the_plain_letters(api):
    ordered = ["Lars", "Łucja", "luke", "Örjan", "Oskar", "Øystein", "Zoe"]
    api.batch({"name": name, "properties": {"nickname": name}} for name in reversed(ordered))
    for sort in ("name", "nickname"):
        found, cursor = [], None
        for _ in ordered:
            page = search(api, sort=sort, limit=1, cursor=cursor)
            found, cursor = [*found, page["items"][0]["name"]], page["nextCursor"]
        assert found == ordered


def test_options_and_keys_are_found_in_plain_letters(api):
    ok(api.put("/v1/properties/contact/office", json={"valueType": "options", "options": ["Malmö", "Lodz"]}))
    api.save(name="A", linkedinUrl="linkedin.com/in/jörg", properties={"office": "Malmö"})
    api.save(name="B", linkedinUrl="linkedin.com/in/soren", properties={"office": "Lodz"})
    for name, value, expected in [
        ("office", "malmo", "A"),
        ("office", "Łódź", "B"),
        ("linkedinUrl", "https://www.linkedin.com/in/jorg", "A"),
        ("linkedinUrl", "https://www.linkedin.com/in/j%C3%B6rg", "A"),
        ("linkedinUrl", "linkedin.com/in/søren", "B"),
    ]:
        assert names(api, where=where(name, "eq", value)) == [expected], value


def test_a_merged_record_is_found_by_the_name_that_it_took(api):
    named, bare = api.save(name="Łucja Wałęcka")["recordId"], api.save(email="l@mail.example")["recordId"]
    ok(api.post(f"/v1/records/{named}/merge", json={"into": bare}))
    assert [one["recordId"] for one in search(api, where=where("name", "contains", "walec"))["items"]] == [
        bare
    ]


def test_two_spellings_with_other_keys_stay_two_records_and_are_suggested(api):
    api.save(type="company", name="Bjørn Łódź", websiteUrl="one.example")
    api.save(type="company", name="Bjorn Lodz", websiteUrl="other.example")
    (pair,) = api.read("/v1/duplicates")["items"]
    assert {one["name"] for one in pair["records"]} == {"Bjørn Łódź", "Bjorn Lodz"}


@pytest.mark.parametrize("typed", ["Bjorn", "Bjørn"])
def test_a_main_speaker_is_known_in_either_spelling(api, typed):
    greetings = [
        {"name": "Ana", "speaker": "Ana", "content": f"Thanks, Bjørn! That is {n}."} for n in range(12)
    ]
    api.batch([*greetings, {"name": "Bjørn", "speaker": "Bjørn", "content": "I took up pottery."}])
    found = api.recall(query=f"What is {typed}ʼs hobby?", explain=True)["memories"]
    assert found[0]["text"] == "I took up pottery."
    assert not [memory for memory in found if "keyword" in memory["ranks"]]
