"""Assertions as the fold reads them, and what the versions of one save say together."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any

from kith.domain.claims import Channel, Stance

_NEVER = datetime.max.replace(tzinfo=UTC)


@dataclass(slots=True, eq=False)
class Assertion:
    id: int
    source_id: int
    # The record pointed at, or the property's value. None, on an ending, stands for any.
    target: Any
    stance: Stance
    channel: Channel
    stated: bool
    observed_at: datetime
    recorded_at: datetime
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    confidence: float = 1.0
    # The properties that a rule read.
    via: Collection[str] = ()
    # Each repeat of an undated source is a new observation. That of a dated one only wins ties.
    dated: bool = True
    repeats: Sequence[datetime] = ()
    # The save that it is a version of, and when the next version was observed.
    series: str | None = None
    until: datetime | None = None
    # Whether it was said of a record that has since been merged into this one. It then loses ties.
    merged_in: bool = False
    # Whether a caller said it of the fact itself. Such an ending overrules what had been said of later times.
    corrects: bool = False
    # The assertions of later versions that said the same.
    restated_by: tuple[int, ...] = ()


def across_versions(assertions: Iterable[Assertion]) -> list[Assertion]:
    return _without_overruled(_join_versions(assertions))


def _join_versions(assertions: Iterable[Assertion]) -> list[Assertion]:
    """What consecutive versions of a save all state is one statement, made by the first of them."""
    joined: list[Assertion] = []
    ending: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for assertion in sorted(
        assertions, key=lambda assertion: (assertion.observed_at, assertion.source_id, assertion.id)
    ):
        place = len(joined)
        statement = (
            assertion.series,
            repr(assertion.target),
            assertion.stance,
            assertion.channel,
            assertion.valid_from,
        )
        earlier = ending[statement, assertion.observed_at] if assertion.series else None
        if earlier and joined[earlier[0]].source_id != assertion.source_id:
            place = earlier.pop(0)
            first = joined[place]
            joined[place] = replace(
                first,
                valid_to=assertion.valid_to,
                confidence=assertion.confidence,
                until=assertion.until,
                restated_by=(*first.restated_by, assertion.id),
            )
        else:
            joined.append(assertion)
        if assertion.until:
            ending[statement, assertion.until].append(place)
    return joined


def _without_overruled(assertions: list[Assertion]) -> list[Assertion]:
    """A version that dates its value back to before an earlier version's began says that one never held."""
    kept = [assertion for assertion in assertions if not assertion.series or assertion.stance != "holds"]
    versioned = [assertion for assertion in assertions if assertion.series and assertion.stance == "holds"]
    earliest: dict[tuple[str | None, Channel], datetime] = {}
    for _, group in groupby(sorted(versioned, key=_until, reverse=True), key=_until):
        starts = [
            (assertion, (assertion.series, assertion.channel), assertion.valid_from or assertion.observed_at)
            for assertion in group
        ]
        kept += [assertion for assertion, series, start in starts if start < earliest.get(series, _NEVER)]
        for assertion, series, start in starts:
            if not assertion.valid_to and start < _until(assertion):
                earliest[series] = min(start, earliest.get(series, _NEVER))
    return kept


def _until(one: Assertion) -> datetime:
    return one.until or _NEVER
