import pytest
from hypothesis import given
from hypothesis import strategies as st

from kith.domain.language.terms import analyse


def shared(query, text):
    return analyse(query).counts.keys() & analyse(text).counts.keys()


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("inv2041", "Paid INV-2041."),
        ("2041", "Paid INV-2041."),
        ("it", "Ask IT first"),
        ("renewing", "She renewed."),
        ("Soren", "Søren’s desk"),
        ("ＡＢＣ", "abc"),
        ("larkfield.example", "ines@larkfield.example"),
        ("서울", "서울에서 만났다"),
        ("猫", "黒い猫です"),
    ],
)
def test_forms_of_one_word_meet(query, text):
    assert shared(query, text)


@pytest.mark.parametrize(
    ("query", "text"),
    [("C++", "C# and C"), ("IT", "it rained"), ("AT&T", "at T junction"), ("the plan", "the cat")],
)
def test_different_words_stay_apart(query, text):
    assert not shared(query, text)


@given(st.text(), st.integers(1, 200))
def test_every_term_fits_the_index(text, times):
    terms = analyse(text * times)
    assert all(len(term.encode()) <= 400 for term in terms.counts)
    assert terms.length == min(sum(terms.counts.values()), 32_767)
