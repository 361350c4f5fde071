"""Refs, saved text, questions and extraction all read an identifier or a name in the same way."""

import pytest
from email_validator import EmailNotValidError, validate_email
from hypothesis import example, given
from hypothesis import strategies as st

from kith.domain.identity.identifiers import guesses
from kith.domain.identity.keys import make_name, try_make_key
from kith.domain.language.folding import fold_name, fold_term
from kith.extraction.patterns.identifiers import find_identifiers
from kith.index.phrases import Phrases
from kith.recall import question

ADDRESSES = [
    ("Ines@Larkfield.example", "email", "ines@larkfield.example"),
    ("sean.o'neil@larkfield.example", "email", "sean.o'neil@larkfield.example"),
    ("josé@müller.de", "email", "josé@xn--mller-kva.de"),
    ("müller.de", "websiteUrl", "xn--mller-kva.de"),
    ("HTTPS://www.quillon.example/team/@ines", "websiteUrl", "quillon.example"),
    ("quillon.example?from=ines@larkfield.example", "websiteUrl", "quillon.example"),
    ("notlinkedin.com/about", "websiteUrl", "notlinkedin.com"),
    ("https://uk.LinkedIn.com/in/t.reyl", "linkedinUrl", "linkedin.com/in/t.reyl"),
]
PHONES = [
    ("+1 (415) 555-0134", "phone", "+14155550134"),
    ("415.555.0134", "phone", "+14155550134"),
    ("415-555-0134 ext. 12", "phone", "+14155550134;ext=12"),
    ("+49 30/1234567", "phone", "+49301234567"),
]


@pytest.mark.parametrize(("written", "kind", "key"), ADDRESSES + PHONES)
def test_a_ref_a_question_and_an_extracted_text_give_the_same_key(written, kind, key):
    text = f"You can reach them at {written}, they said."
    assert [found[:2] for guess in guesses(written) if (found := guess.key("US"))] == [(kind, key)]
    assert [found.key[:2] for found in find_identifiers(text, "US")] == [(kind, key)]
    assert key in question.keys(text, "US")
    assert Phrases(text).addresses == ([] if kind == "phone" else [key])


@pytest.mark.parametrize("name", ["Node.js", "St. Ives Mills", "1984", "Note: see: below"])
def test_a_name_with_the_punctuation_of_a_key_is_no_sure_key(name):
    assert not any(guess.is_sure for guess in guesses(name))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Müller & Sons", "Who runs Muller and Sons?"),
        ("Marek's and Daughters", "Who runs Marek’s and Daughters?"),
        ("AT&T Inc.", "Who left AT&T's board?"),
        ("青葉商事", "来月から青葉商事と契約しますか"),
    ],
)
def test_a_question_holds_each_name_that_the_same_saved_text_would_mention(name, text):
    key, phrases = make_name(name, "company").key, Phrases(text)
    (mention,) = phrases.match(phrases.openings(), {key})
    assert mention in set(phrases.every())


@pytest.mark.parametrize(
    ("word", "as_name", "as_term"),
    [
        ("MÜLLER", "muller", "muller"),
        ("Straße", "strasse", "strasse"),
        ("Αθήνα", "αθηνα", "αθηνα"),
        ("O’Neil", "oneil", "oneil"),
        ("हिंदी", "हिंदी", "हिंदी"),
        ("Łukasz", "lukasz", "lukasz"),
        ("Søren's", "sorens", "soren"),
        ("Андрей", "андрей", "андреи\u0306"),
    ],
)
def test_folding_gives_the_forms_that_databases_hold(word, as_name, as_term):
    assert (fold_name(word), fold_term(word)) == (as_name, as_term)


@given(st.from_regex(r"[a1_+.-]{1,4}@[a1.-]{1,7}\.(com|test|local|example|a|c1)", fullmatch=True))
@example("a@ab--c.com")
@example("a@" + "b" * 64 + ".com")
def test_an_email_is_a_key_only_if_the_validator_accepts_it(address):
    try:
        expected = validate_email(address, check_deliverability=False, test_environment=True).normalized
    except EmailNotValidError:
        expected = None
    key = try_make_key("email", address)
    assert (key and key.key) == expected
