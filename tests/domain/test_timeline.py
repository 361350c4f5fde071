"""The fold, as a pure function."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from kith.domain.assertions import Assertion
from kith.domain.timeline import fold

START = datetime(2024, 1, 1, tzinfo=UTC)
days = st.integers(0, 12).map(lambda n: START + timedelta(days=n))


@st.composite
def assertions(draw, stated=None):
    found = []
    for number in range(draw(st.integers(1, 7))):
        trusted = draw(st.booleans()) if stated is None else stated
        valid_from = draw(st.none() | days)
        found.append(
            Assertion(
                id=number * 2 + trusted,
                source_id=number,
                target=draw(st.sampled_from("ABC")),
                stance=draw(st.sampled_from(["holds", "holds", "holds", "ended"])),
                channel="declared" if trusted else "llm_inference",
                stated=trusted,
                observed_at=draw(days),
                recorded_at=START,
                valid_from=valid_from,
                valid_to=draw(
                    st.none() | days.filter(lambda day, start=valid_from: not start or day > start)
                ),
            )
        )
    return found


def at(intervals, day):
    holding = (
        one for one in intervals if (not one.start or one.start <= day) and (not one.end or day < one.end)
    )
    return next((one.target for one in holding), None)


def shape(intervals):
    return [
        (one.target, one.start, one.end, sorted(one.evidence), sorted(one.conflicts)) for one in intervals
    ]


@settings(max_examples=200)
@given(assertions(), st.randoms())
def test_order_does_not_matter_and_intervals_never_overlap(found, rng):
    intervals = fold(found)
    assert shape(fold(rng.sample(found, len(found)))) == shape(intervals)
    assert all(one.end and one.end <= later.start for one, later in pairwise(intervals))
    assert all(one.start < one.end for one in intervals if one.start and one.end)


@settings(max_examples=300)
@given(assertions(stated=True), assertions(stated=False))
def test_extracted_claims_change_nothing_that_was_stated(stated, extracted):
    alone, together = fold(stated), fold(stated + extracted)
    for day in (START + timedelta(days=n) for n in range(-1, 14)):
        assert at(alone, day) in (None, at(together, day))


def test_lists_from_text_add_up_to_a_limit_and_keep_only_the_evidence_for_what_stays():
    times = [START + timedelta(days=n) for n in range(5)]
    told = [Assertion(n, n, [f"s{n}"], "holds", "llm_inference", False, at, at) for n, at in enumerate(times)]
    assert fold(told)[-1].target == ["s0", "s1", "s2", "s3", "s4"]
    assert shape(fold(told, most_items=2))[-1] == (["s3", "s4"], times[-1], None, [3, 4], [])
