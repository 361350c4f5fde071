"""Text is linked to the records that it names, whichever came first."""

from collections import defaultdict
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kith.db.migrate import migrate
from kith.db.sql import execute
from kith.graph.shape import diameter
from kith.index import phrases
from tests.harness.client import ok
from tests.harness.shapes import email, named, relation, works_at

INES = "ines@larkfield.example"


def texts(api, ref, **params):
    return [one["text"] for one in api.read(f"/v1/records/{quote(ref, safe='')}/memories", **params)["items"]]


CASES = [
    ({"name": "Tomas Reyl"}, "We met tomas reyl's team.", "Tomas met Reyl."),
    ({"name": "Tomas Reyl", "aliases": ["Tom R."]}, "Ask Tom R. first.", "Ask Tomas first."),
    ({"email": "t@quillon.example"}, "Write to <T@Quillon.example>.", "Write to at@quillon.example."),
    ({"websiteUrl": "quillon.example"}, "See https://www.quillon.example/about.", "See notquillon.example."),
    (
        {"linkedinUrl": "linkedin.com/in/treyl"},
        "See https://uk.linkedin.com/in/treyl/",
        "See linkedin.com/in/x",
    ),
    ({"type": "company", "name": "Birch Ltd"}, "Birch renews in May.", "A birch grows there."),
    ({"type": "company", "name": "AT&T Inc."}, "They left AT&T.", "They sat at tea."),
    ({"type": "company", "name": "Müller & Sons"}, "Call Muller and Sons.", "Call Muller."),
    ({"type": "company", "name": "McDonald's"}, "Lunch at McDonald's.", "Lunch at home."),
    ({"type": "company", "name": "青葉商事"}, "来月から青葉商事と契約します", "来月から若葉商事と契約します"),
    ({"type": "tool", "name": "C++"}, "It is in C++, mostly.", "It is in C#, mostly."),
    (
        {"type": "topic", "name": "Night Watch (1995 film)"},
        "She shot Night Watch.",
        "She kept watch at night.",
    ),
]


@pytest.mark.parametrize("text_first", [True, False])
def test_a_name_or_address_links_text_in_either_order(api, text_first):
    for n, (record, naming, other) in enumerate(CASES):
        scope = api.scope(f"s{n}")
        notes = [{"email": INES, "content": text} for text in (naming, other)]
        saved = [
            scope.batch(items)["items"] for items in ((notes, [record]) if text_first else ([record], notes))
        ]
        assert texts(scope, saved[text_first][0]["recordId"]) == [naming], record


def test_the_longest_name_wins_until_it_is_gone(api):
    api.save(email=INES, content="Larkfield Fund 2 closed.")
    api.save(type="company", name="Larkfield Fund")
    assert texts(api, "Larkfield Fund")
    longer = api.save(type="company", name="Larkfield Fund 2")
    assert (texts(api, "Larkfield Fund"), texts(api, "Larkfield Fund 2")) == (
        [],
        ["Larkfield Fund 2 closed."],
    )
    ok(api.delete(f"/v1/saves/{longer['saveId']}"))
    assert texts(api, "Larkfield Fund")


def test_a_name_that_is_given_up_links_no_more(api):
    api.save(email=INES, content="Tomas Reyl called.")
    api.save(email="t@quillon.example", name="Tomas Reyl")
    api.save(email="t@quillon.example", name="Tomas Lind", removeIdentities=[named("Tomas Reyl")])
    assert texts(api, "t@quillon.example") == []


@pytest.mark.parametrize("said", ["Sam", "Sam Lee"])
def test_a_first_or_shared_name_means_a_neighbour_or_nobody(api, said):
    for address in ("sam@alder.example", "sam@birch.example"):
        api.save(email=address, name="Sam Lee")
    api.save(email=INES, content=f"{said} approved it.")
    assert texts(api, "sam@alder.example") == texts(api, "sam@birch.example") == []
    api.save(email=INES, relations=[relation("knows", email("sam@birch.example"))])
    assert (texts(api, "sam@alder.example"), texts(api, "sam@birch.example")) == (
        [],
        [f"{said} approved it."],
    )


def test_memories_page_newest_first_and_leave_out_what_is_retired(api):
    for year, company in ((2021, "Alder"), (2022, "Birch")):
        api.save(
            email=INES,
            name="Ines Okafor",
            timestamp=f"{year}-01-01",
            content=f"Ines Okafor works at {company}.",
        )
    api.document(name="Plan", value="Invite Ines Okafor.", timestamp="2023-01-01")
    assert texts(api, INES) == ["Invite Ines Okafor.", "Ines Okafor works at Birch."]
    assert texts(api, INES, asOf="2021-06-01") == ["Ines Okafor works at Alder."]
    first = api.read(f"/v1/records/{INES}/memories", includeRetired=True, limit=2)
    (last,) = api.read(f"/v1/records/{INES}/memories", includeRetired=True, cursor=first["nextCursor"])[
        "items"
    ]
    assert (last["text"], last["superseded"]) == ("Ines Okafor works at Alder.", True)


def test_neighbours_and_shape_count_edges_and_co_mentions(api):
    assert api.read("/v1/graph/shape")["maxHops"] == 1
    api.save(name="Tomas Reyl")
    api.save(name="Oda Lind", relations=[works_at("Alder")])
    api.save(
        email=INES, name="Ines Okafor", relations=[works_at("Alder")], content="Tomas Reyl visited Alder."
    )
    api.save(email=INES, content="Tomas Reyl again.")

    first = api.read(f"/v1/records/{INES}/neighbours", limit=1)
    rest = api.read(f"/v1/records/{INES}/neighbours", cursor=first["nextCursor"])
    assert [
        (one["record"]["name"], one["edges"], one["relationTypes"], one["coMentions"])
        for one in first["items"] + rest["items"]
    ] == [("Alder", 1, ["works_at"], 1), ("Tomas Reyl", 0, [], 2)]
    shape = api.read("/v1/graph/shape")
    assert shape.pop("hubs")[0]["record"]["name"] == "Alder"
    assert shape == {
        "nodes": 4,
        "stubs": 1,
        "entityEdges": 2,
        "coMentionEdges": 3,
        "maxHops": 3,
        "maxHopsIsLowerBound": False,
        "isolated": 1,
        "byType": {"contact": 3, "company": 1},
        "byRelation": {"works_at": 2},
        "bySource": {"declared": 2},
    }


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=20))
def test_the_diameter_is_that_of_all_pairs(pairs):
    neighbours, apart = defaultdict(list), defaultdict(lambda: 99)
    for one, other in pairs:
        neighbours[one].append(other)
        neighbours[other].append(one)
        apart[one, other] = apart[other, one] = 1
    for via in neighbours:
        for one in neighbours:
            for other in neighbours:
                apart[one, other] = min(apart[one, other], apart[one, via] + apart[via, other])
    longest = max((far for (one, other), far in apart.items() if far < 99 and one != other), default=0)
    assert diameter(neighbours, 10**6) == (longest, True)
    bound, exact = diameter(neighbours, 0)
    assert bound == longest if exact else bound <= longest


ORDINARY = [
    "Will the order ship?",
    "Thanks. Will Priya sign?",
    "It is due on 3 April.",
    "April was a slow month.",
    "We moved it to April.",
    "See you on Monday.",
    "The board on Monday approved it.",
    "Notes\n- Mark the date",
    "Monday: stand-up",
]
NAMING = {
    "Will": ["I spoke to Will.", "Will said yes.", "Will is away."],
    "April": ["April said no.", "Lunch with April on Monday."],
    "Monday": ["They use Monday for planning."],
    "Mark": ["Mark signs on Friday."],
}


@pytest.mark.parametrize("text_first", [True, False])
def test_common_words_months_and_weekdays_link_only_as_names(api, text_first):
    said = [*ORDINARY, *(text for naming in NAMING.values() for text in naming)]
    notes = [{"email": INES, "content": text} for text in said]
    records = [{"type": "company", "name": name} for name in NAMING]
    for items in (notes, records) if text_first else (records, notes):
        api.batch(items)
    assert {name: set(texts(api, name)) for name in NAMING} == {
        name: set(one) for name, one in NAMING.items()
    }


def test_an_upgrade_unlinks_ordinary_words(start_server, monkeypatch):
    server = start_server()
    api = server.org()
    api.save(type="company", name="April")
    with monkeypatch.context() as earlier:
        earlier.setattr(phrases, "is_name", lambda *_: True)
        api.batch([{"email": INES, "content": text} for text in ("Due in April.", "April said no.")])
        api.settle()
    assert len(texts(api, "April")) == 2
    with server.runtime.engine.begin() as conn:
        execute(conn, "UPDATE scopes SET data_version = 1")
    migrate(server.runtime.engine)
    assert texts(api, "April") == ["April said no."]


@pytest.mark.parametrize(
    ("question", "name", "is_named"),
    [
        ("Will the order ship?", "will", False),
        ("What is due in April?", "april", False),
        ("Who is April?", "april", True),
    ],
)
def test_a_question_names_such_a_word_unless_it_is_plainly_no_name(question, name, is_named):
    assert (name in {phrase.key for phrase in phrases.Phrases(question).every()}) == is_named
