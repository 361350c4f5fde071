from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from kith.recall.fusion import fuse

rankings = st.lists(st.integers(0, 12), unique=True)


@given(rankings, rankings)
def test_what_leads_in_every_arm_leads_after_fusion(first, second):
    order = [result.key for result in fuse({"a": first, "b": second}, {"a": 1, "b": 0.5})]
    assert sorted(order) == sorted({*first, *second})
    both = [key for key in first if key in second]
    for better, worse in pairwise(both):
        assert second.index(better) > second.index(worse) or order.index(better) < order.index(worse)


def test_an_arm_counts_a_key_once():
    results = fuse({"a": ["x", "x", "y"], "b": ["y"]}, {"a": 1, "b": 1})
    assert [(result.key, result.ranks) for result in results] == [("y", {"a": 2, "b": 1}), ("x", {"a": 1})]
