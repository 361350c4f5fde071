"""What is left of the proposals of a model that gets things wrong."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kith.domain.claims import DESCRIPTION
from kith.domain.registry import default_registry
from kith.extraction.contract import Fact
from kith.extraction.model import extract
from kith.extraction.patterns import builtin
from tests.extraction.inputs import INES, reading, reasons, values
from tests.extraction.test_model import Script
from tests.standins.bedrock import edge

MONTHLY = "Ines wants monthly invoices."


def read(text, *, subject=INES, known=(), speaker=None, earlier=None, **says):
    given = reading(text, subject, known=known, speaker=speaker, facts=earlier, entity_graph=True)
    return extract(replace(given, registry=default_registry()), Script(**says))


def edges(found):
    return [claim for claim in found.claims if claim.is_edge]


def works_at(name, **fields):
    return edge("works_at", **{"to_name": name, "to_type": "company"} | fields)


# All are observed on Friday, 1 March 2024.
@pytest.mark.parametrize(
    ("text", "proposed", "stored"),
    [
        ("The demo was yesterday.", None, "The demo was yesterday (2024-02-29)."),
        ("The demo was yesterday.", "The demo was on 28 February 2024.", "The demo was on 2024-02-29."),
        ("The demo was yesterday.", "The demo was on 2024-02-29.", "The demo was on 2024-02-29."),
        ("Today's demo went well.", None, "Today's (2024-03-01) demo went well."),
        ("We met last week.", None, "We met last week (week of 2024-02-19)."),
        ("We met two months ago.", None, "We met two months ago (2024-01)."),
        ("It is due next quarter.", None, "It is due next quarter (Q2 2024)."),
        ("She signed in January.", None, "She signed in January (2024-01)."),
        ("She starts in January.", None, "She starts in January (2025-01)."),
        ("She starts in January.", "She starts in January 2024.", "She starts in 2025-01."),
        ("We will call on Monday.", None, "We will call on Monday (2024-03-04)."),
        ("La demo era ieri.", None, "La demo era ieri (2024-02-29)."),
        ("Date: 5 May 2023\nWe met yesterday.", "We met yesterday.", "We met yesterday (2023-05-04)."),
        ("She reads USA Today.", None, "She reads USA Today."),
        ("It was the last week of term.", None, "It was the last week of term."),
        ("She renews every year in June.", None, "She renews every year in June."),
        ("She met April and built it in two weeks.", None, "She met April and built it in two weeks."),
        (
            "Il contratto scade a novembre.",
            "The contract ends in November.",
            "Il contratto scade a novembre.",
        ),
    ],
)
def test_a_fact_carries_the_right_date(text, proposed, stored):
    assert [fact.text for fact in read(text, facts=[proposed or text]).facts] == [stored]


@pytest.mark.parametrize(
    ("text", "dates", "days"),
    [
        ("Ines joined Birch yesterday.", {"date": "2024-02-28"}, ("2024-02-29", None)),
        ("Ines works at Birch.", {"date": "2019-01-01", "until": "2020-01-01"}, (None, None)),
        ("Ines will join Birch in June.", {}, ("2024-06-01", None)),
        (
            "Ines worked at Birch from 2015 to 2019.",
            {"date": "2015", "until": "2019"},
            ("2015-01-01", "2020-01-01"),
        ),
    ],
)
def test_an_edges_dates_are_those_of_the_text(text, dates, days):
    [claim] = edges(read(text, edges=[works_at("Birch", **dates)]))
    assert tuple(day and str(day.date()) for day in (claim.valid_from, claim.valid_to)) == days


@pytest.mark.parametrize(
    "text",
    [
        "Ines is CFO at Birch.",
        "I'm CFO at Birch, not at Alder.",
        "Ines left Alder and is now CFO at Birch.",
        "Ines's manager is Marek Dunn. Ines was promoted to CFO at Birch.",
        "Promoted to CFO at Birch.",
        "Call with: Ines Okafor, CFO at Birch",
        "Company: Birch\nTitle: CFO",
        "Alex: I'm at Quillon.\nInes: I'm the CFO at Birch.",
        "Thanks,\nInes Okafor\nCFO\nBirch",
        "Birch's CFO, Ines Okafor, called.",
        "Ines is Chief Financial Officer at Birch.",
        "Ines è la CFO di Birch.",
    ],
)
def test_her_own_job_is_kept(text):
    found = read(text, properties={"job_title": "CFO", "company_name": "Birch"}, edges=[works_at("Birch")])
    assert values(found) == {"job_title": "CFO", "company_name": "Birch"}
    assert [claim.stance for claim in edges(found)] == ["holds"]


@pytest.mark.parametrize(
    "text",
    [
        "Ines's manager, Marek Dunn, is CFO at Birch.",
        "Her husband is CFO at Birch.",
        "Ines reports to Marek Dunn, CFO at Birch.",
        "Marek Dunn called. He is CFO at Birch.",
        "Ines met the CFO at Birch.",
        "The CFO at Birch is Marek Dunn.",
        "Alex: I'm the CFO at Birch.",
        "Best,\nTomas Reyl\nCFO\nBirch",
        "Ines is not CFO at Birch.",
        "Ines might become CFO at Birch.",
        "Ines will be CFO at Birch.",
        "Ines was CFO at Birch.",
        "If Ines is CFO at Birch, we win.",
        "Is Ines CFO at Birch?",
        "Ines has not left her post as CFO at Birch, or has she?",
    ],
)
def test_what_is_not_her_job_now_is_refused(text):
    found = read(text, properties={"job_title": "CFO", "company_name": "Birch"}, edges=[works_at("Birch")])
    assert (values(found), edges(found)) == ({}, [])
    assert set(reasons(found)) <= {"not_about_subject", "not_stated"}


@pytest.mark.parametrize(
    "text", ["Ines no longer works at Birch.", "I left Birch.", "She doesn't work at Birch any more."]
)
def test_leaving_is_an_ending_whatever_the_model_says(text):
    found = read(text, properties={"company_name": "Birch"}, edges=[works_at("Birch")])
    assert [claim.stance for claim in found.claims] == ["ended", "ended"]
    [ended] = builtin.extract(reading(text)).claims
    assert (ended.predicate, ended.value, ended.stance) == ("company_name", "Birch", "ended")


@pytest.mark.parametrize(
    "text", ["Ines works at Birch.", "Ines might leave Birch.", "Ines has not left Birch."]
)
def test_an_ending_that_the_text_does_not_tell_is_refused(text):
    assert edges(read(text, edges=[works_at("Birch", ended=True)])) == []


@pytest.mark.parametrize(
    "text",
    ["If Ines left Birch, we lose.", "Marek left Birch.", "Ines left Birch a note.", "Ines left Birch?"],
)
def test_the_patterns_end_nothing_in_doubt(text):
    assert builtin.extract(reading(text)).claims == []


@pytest.mark.parametrize(
    ("text", "speaker", "employer"),
    [
        ("She works at Birch.", None, "Birch"),
        ("Met Ines today. She works at Birch.", "Tomas", "Birch"),
        ("She works at Birch.", "Ines", None),
        ("Ines brought Lena. She works at Birch.", None, None),
        ("Ines has a sister. She works at Birch.", None, None),
        ("Ines met the CFO. She works at Birch.", None, None),
    ],
)
def test_she_is_the_subject_only_where_nobody_else_fits(text, speaker, employer):
    assert values(builtin.extract(reading(text, speaker=speaker))).get("company_name") == employer


@pytest.mark.parametrize(
    ("text", "relation", "name", "kind"),
    [
        ("Ines works at Morgan Stanley.", "works_at", "Morgan Stanley", "company"),
        ("Ines joined Morgan Stanley.", "works_at", "Morgan Stanley", "company"),
        ("Ines moved to Victoria.", "lives_in", "Victoria", "place"),
        ("Ines sails in Florence.", "related_to", "Florence", "place"),
        ("Ines buys from Robert Bosch GmbH.", "uses_vendor", "Robert Bosch GmbH", "company"),
        ("Ines dined at Florence's flat.", "knows", "Florence", "contact"),
    ],
)
def test_a_place_or_firm_is_not_a_person(text, relation, name, kind):
    party = {"name": name, "type": "contact", "description": text}
    found = read(text, edges=[edge(relation, to_name=name)], parties=[party])
    linked, described = found.claims
    assert (linked.target.type, described.subject.type) == (kind, kind)
    assert (described.predicate, described.value, described.quote) == (DESCRIPTION, [text], text)


@pytest.mark.parametrize(
    ("text", "stances"),
    [
        ("She has no budget and can't sign, her manager is Marek Dunn (marek@birch.example).", ["holds"] * 2),
        ("Ines no longer reports to Marek Dunn (marek@birch.example).", ["ended"] * 2),
        ("Marek Dunn is not her manager.", []),
        ("Lena reports to Marek Dunn (marek@birch.example).", []),
    ],
)
def test_a_manager_is_hers_only_while_the_text_says_so(text, stances):
    found = read(text, properties={"manager_name": "Marek Dunn", "manager_email": "marek@birch.example"})
    assert [claim.stance for claim in found.claims] == stances


def test_the_speaker_is_a_party():
    proposed = [works_at("Birch", from_name="I"), works_at("Birch")]
    [claim] = edges(read("I work at Birch.", speaker="Tomas Reyl", edges=proposed))
    assert (claim.subject.name, claim.subject.type) == ("Tomas Reyl", "contact")


def test_a_known_memory_tells_who_she_is():
    says = {"edges": [works_at("Birch", from_name="Sam", from_type="contact")], "speaker": "Ines"}
    assert edges(read("She works at Birch.", **says)) == []
    [claim] = edges(read("She works at Birch.", known=("Sam is Ines's partner.",), **says))
    assert claim.subject.name == "Sam"


@pytest.mark.parametrize(
    ("text", "known", "retired"),
    [
        ("Ines now wants yearly invoices.", (MONTHLY,), (0,)),
        ("Ines also wants paper invoices.", (MONTHLY,), ()),
        ("Ines might want yearly invoices.", (MONTHLY,), ()),
        ("Ines still wants monthly invoices.", (MONTHLY,), ()),
        ("Ines now wants yearly invoices.", (MONTHLY, "Likes tea.", "Sails.", "Is tall."), ()),
    ],
)
def test_only_a_contradiction_retires(text, known, retired):
    [fact] = read(text, known=known, facts=[{"text": text, "contradicts": known}]).facts
    assert fact.contradicts == retired


def test_earlier_facts_take_the_place_of_the_first_call():
    text = "Ines sails. Ines works at Birch."
    earlier = (Fact("Ines works at Birch.", 12, 32), Fact("Ines sails.", 0, 11))
    script = Script(edges=[works_at("Birch", quote="works at Birch")])
    found = extract(reading(text, facts=earlier, entity_graph=True), script)
    assert [prompt.name for prompt in script.prompts] == ["edges"]
    assert (found.facts, [claim.fact for claim in found.claims]) == ([], [0])


WORDS = [
    "Ines",
    "Birch",
    "She",
    "I",
    "left",
    "at",
    "not",
    "yesterday",
    "last",
    "May",
    "31",
    "9999",
    "0000-00",
    "29",
    "February",
    "next",
    "year",
    "(",
    ".",
    "?",
    "\n",
    ":",
    "’s",
]


@given(st.lists(st.sampled_from(WORDS), min_size=1), st.sampled_from(WORDS))
def test_no_text_or_date_breaks_the_guards(words, day):
    text = "Birch " + " ".join(words)
    says = {"properties": {"company_name": "Birch"}, "edges": [works_at("Birch", date=day, until=day)]}
    assert all(claim.quote in text for claim in read(text, **says).claims)


@pytest.mark.parametrize(
    ("proposed", "stored"),
    [
        ("Noa Berg eats fish again.", "I eat fish again."),
        ("Ines eats fish again at Fjord Air.", "I eat fish again."),
        ("Ines Okafor eats fish again.", "Ines Okafor eats fish again."),
        ("Every Friday she eats fish again.", "Every Friday she eats fish again."),
    ],
)
def test_a_fact_with_a_name_from_nowhere_gives_way_to_its_sentence(proposed, stored):
    assert [fact.text for fact in read("I eat fish again.", facts=[proposed]).facts] == [stored]


@pytest.mark.parametrize(
    ("text", "start", "end", "is_kept"),
    [
        ("Birch, a subsidiary of the Alder Group, ships it.", "Birch", "Alder Group", True),
        ("Birch, a subsidiary of the Alder Group, ships it.", "Alder Group", "Birch", False),
        ("Birch is a subsidiary of Alder, which Cedar owns.", "Alder", "Cedar", True),
        ("Cedar owns Alder. Birch is a subsidiary of Alder.", "Alder", "Cedar", True),
    ],
)
def test_an_edge_that_the_text_states_the_other_way_round_is_dropped(text, start, end, is_kept):
    ends = {"from_name": start, "to_name": end, "from_type": "company", "to_type": "company"}
    found = read(text, subject=None, edges=[edge("subsidiary_of", **ends)])
    assert (len(edges(found)), reasons(found)) == ((1, []) if is_kept else (0, ["not_stated"]))


def test_a_word_that_only_holds_part_of_a_name_does_not_vouch_for_it():
    found = read("I chair the board.", facts=["Ines chairs the board of Fjord Air."])
    assert [fact.text for fact in found.facts] == ["I chair the board."]
