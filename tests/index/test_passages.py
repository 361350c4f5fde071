import pytest
from hypothesis import given
from hypothesis import strategies as st

from kith.index.passages import estimate_tokens, split

PARTS = [
    "# Title\n",
    "## Part\n",
    "```\n",
    "\n\n",
    " ",
    "Ines signed. ",
    "契約を更新",
    "😀",
    "x" * 700,
    "\r\n",
]


@given(st.lists(st.tuples(st.sampled_from(PARTS), st.integers(1, 60)), max_size=12), st.booleans())
def test_pieces_hold_all_the_text_once_and_in_order(runs, markdown):
    text = "".join(part * count for part, count in runs)
    end = 0
    for piece in split(text, markdown=markdown):
        assert piece.start >= end
        assert not text[end : piece.start].strip()
        assert piece.text == text[piece.start : piece.end] != ""
        assert estimate_tokens(piece.text) <= 256
        end = piece.end
    assert not text[end:].strip()


def test_a_short_text_is_one_piece():
    (piece,) = split("  Ines signed.\n\n# Not a heading in a save\n", markdown=False)
    assert (piece.text, piece.heading) == ("Ines signed.\n\n# Not a heading in a save", None)


def test_sections_carry_the_path_of_their_headings():
    text = "Intro\n# Plan\n## Price ##\nTen.\n```\n# code\n```\n## C#\nYes.\n# Risks\nNone."
    assert [piece.heading for piece in split(text, markdown=True)] == [
        None,
        "Plan > Price",
        "Plan > C#",
        "Risks",
    ]


@pytest.mark.parametrize(
    "sentence", ["Ines signed the renewal today. ", "来月から大阪支社の契約を更新します。"]
)
def test_long_text_is_cut_between_sentences(sentence):
    pieces = split(sentence * 1000, markdown=False)
    assert len(pieces) > 1
    assert {piece.text[-1] for piece in pieces} == {sentence.strip()[-1]}
