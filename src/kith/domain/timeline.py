"""Folds the assertions of one slot into a timeline. Neither their order nor the clock is an input."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from kith.domain.assertions import Assertion, across_versions
from kith.domain.claims import CHANNELS
from kith.domain.identity.names import name_key
from kith.domain.registry import COMPANY

_ALWAYS = datetime.min.replace(tzinfo=UTC)


@dataclass(slots=True)
class Interval:
    target: Any
    start: datetime | None
    end: datetime | None = None
    evidence: dict[int, Assertion] = field(default_factory=dict)
    conflicts: dict[int, Assertion] = field(default_factory=dict)

    @property
    def best(self) -> Assertion:
        """The most trusted evidence."""
        if len(self.evidence) == 1:
            return next(iter(self.evidence.values()))
        return min(
            self.evidence.values(),
            key=lambda assertion: (
                CHANNELS.index(assertion.channel),
                -assertion.confidence,
                assertion.source_id,
            ),
        )


class _Event(NamedTuple):
    at: datetime
    # At one instant, what runs out goes first, then what was stated, then what was extracted.
    tier: int
    # Within a tier the last event wins.
    order: tuple[Any, ...]
    action: Literal["hold", "end", "bound", "lapse"]
    assertion: Assertion


def fold(assertions: Sequence[Assertion], most_items: int | None = None) -> list[Interval]:
    """Extracted lists add up. With `most_items`, only the latest that many items stay."""
    if len(assertions) == 1:
        # Most slots hold one plain statement, and an import folds several for each row.
        (one,) = assertions
        if one.stance == "holds" and not (one.valid_to or one.until):
            return [Interval(one.target, one.valid_from or one.observed_at, evidence={one.id: one})]
    sweep = _Sweep(most_items)
    for event in sorted(_events(across_versions(assertions)), key=lambda event: event[:3]):
        getattr(sweep, event.action)(event.assertion, event.at)
    return sweep.timeline()


def same(one: Any, other: Any) -> bool:
    """Equality of JSON values, in which true is not 1."""
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _events(assertions: list[Assertion]) -> Iterator[_Event]:
    rejections = [assertion for assertion in assertions if assertion.corrects and assertion.stance != "holds"]
    for assertion in assertions:
        if assertion.stance == "rejected":
            continue
        tier = 1 if assertion.stated else 2
        sightings = [(assertion.observed_at, assertion.recorded_at)]
        sightings += [
            (assertion.observed_at if assertion.dated else again, again) for again in assertion.repeats
        ]
        for said, accepted in sightings:
            order = (
                -CHANNELS.index(assertion.channel),
                said,
                not assertion.merged_in,
                accepted,
                assertion.source_id,
                assertion.id,
            )
            start: datetime | None = assertion.valid_from or said
            if assertion.stance == "ended":
                yield _Event(assertion.valid_from or said, tier, order, "end", assertion)
                continue
            if assertion.valid_to and not assertion.valid_from and assertion.valid_to <= said:
                start = _unknown_start(assertion, assertion.valid_to, assertions)
                if start is None:
                    yield _Event(assertion.valid_to, tier, order, "end", assertion)
            if start is None or (assertion.until and assertion.until <= start):
                continue
            rejected = [
                rejection.target for rejection in rejections if _covers(rejection, assertion, start, accepted)
            ]
            if assertion.target not in rejected:
                yield _Event(start, tier, order, "hold", _without_items(assertion, rejected))
        if assertion.stance == "holds" and assertion.valid_to:
            yield _Event(assertion.valid_to, 0, (0, assertion.source_id, assertion.id), "bound", assertion)
        if assertion.stance == "holds" and assertion.until:
            yield _Event(assertion.until, 0, (1, assertion.source_id, assertion.id), "lapse", assertion)


def _unknown_start(one: Assertion, end: datetime, others: list[Assertion]) -> datetime | None:
    """Where a claim begins that gives only an end in the past. None if it ends something known to hold."""
    start = _ALWAYS
    for other in others:
        if other.stance != "holds" or (one.stated and not other.stated):
            continue
        if not same(other.target, one.target):
            if other.valid_to and start < other.valid_to < end:
                start = other.valid_to
        elif (other.valid_from or other.observed_at) < min(end, other.valid_to or end):
            return None
    return start


def _covers(rejection: Assertion, one: Assertion, start: datetime, accepted: datetime) -> bool:
    return (
        (rejection.valid_from is None or rejection.valid_from <= start)
        and (rejection.valid_to is None or start < rejection.valid_to)
        and (
            accepted < rejection.recorded_at or (rejection.stance == "rejected" and one.channel != "declared")
        )
    )


def _without_items(one: Assertion, rejected: list[Any]) -> Assertion:
    """A rule draws an edge from each item of a list, and a correction of that edge reaches only its item."""
    if rejected and isinstance(one.target, list):
        return replace(one, target=[item for item in one.target if item not in rejected])
    return one


def _ends(ending: Assertion, target: Any) -> bool:
    """Text that says someone left Alder means the value "Alder Ltd" too."""
    if ending.stated or not (isinstance(target, str) and isinstance(ending.target, str)):
        return ending.target is None or same(target, ending.target)
    return name_key(target, COMPANY) == name_key(ending.target, COMPANY)


class _Sweep:
    """Walks the events in time order, with at most one interval open."""

    def __init__(self, most_items: int | None) -> None:
        self._most_items = most_items
        self._closed: list[Interval] = []
        self._open: Interval | None = None
        # The evidence of the open interval that has not run out, by whether it was stated.
        self._support: dict[bool, dict[int, Assertion]] = {True: {}, False: {}}
        self._cleared: dict[int, set[str]] = defaultdict(set)
        # An extracted claim that a stated one holds back. It takes over if that one ends.
        self._waiting: Assertion | None = None

    def hold(self, one: Assertion, at: datetime) -> None:
        current = self._open
        if current and not one.stated and isinstance(one.target, list) and isinstance(current.target, list):
            added = [item for item in one.target if item not in current.target]
            if added:
                current.end = at
                self._closed.append(current)
                current = self._open = self._extended(current, added, at)
        elif current and same(current.target, one.target):
            self._waiting = None
        elif current and self._support[True] and not one.stated:
            current.conflicts[one.id] = self._waiting = one
            return
        else:
            self._waiting = None
            self._close(at)
            current = self._open = Interval(one.target, at)
        current.evidence[one.id] = self._support[one.stated][one.id] = one
        self._cleared.pop(one.id, None)

    def end(self, one: Assertion, at: datetime) -> None:
        waiting, current = self._waiting, self._open
        if waiting and not one.via and _ends(one, waiting.target):
            self._waiting = None
        if current and one.corrects and isinstance(current.target, list) and one.target in current.target:
            current.end = at
            self._closed.append(current)
            items = [item for item in current.target if item != one.target]
            self._open = Interval(items, at, evidence=dict(current.evidence))
        if current is None or not _ends(one, current.target):
            return
        if one.via:
            # Clearing a property takes back only what a rule drew from it, and from no other that is left.
            for other in [
                *self._support[False].values(),
                *(self._support[True].values() if one.stated else ()),
            ]:
                self._cleared[other.id].update(one.via)
                if other.via and self._cleared[other.id].issuperset(other.via):
                    self.lapse(other, at)
        elif self._support[True] and not one.stated:
            current.conflicts[one.id] = one
        else:
            self._close(at)

    def bound(self, one: Assertion, at: datetime) -> None:
        """Its own end date. That ends the interval, unless other evidence gives a later one."""
        if self._withdraw(one) and not any(other.valid_to for other in self._support[one.stated].values()):
            self._close(at)

    def lapse(self, one: Assertion, at: datetime) -> None:
        """Its source says it no longer. Other sources still may."""
        if self._withdraw(one) and not self._support[one.stated]:
            self._close(at)

    def timeline(self) -> list[Interval]:
        intervals: list[Interval] = []
        for interval in [*self._closed, *([self._open] if self._open else [])]:
            last = intervals[-1] if intervals else None
            if interval.start == interval.end:
                continue
            if last and last.end == interval.start and same(last.target, interval.target):
                last.end = interval.end
                last.evidence |= interval.evidence
                last.conflicts |= interval.conflicts
            else:
                intervals.append(interval)
        if intervals and intervals[0].start == _ALWAYS:
            intervals[0].start = None
        return intervals

    def _extended(self, interval: Interval, added: list[Any], at: datetime) -> Interval:
        items, evidence = interval.target + added, dict(interval.evidence)
        if self._most_items and len(items) > self._most_items:
            items = items[-self._most_items :]
            evidence = {
                id_: assertion
                for id_, assertion in evidence.items()
                if any(item in items for item in assertion.target)
            }
        return Interval(items, at, evidence=evidence)

    def _withdraw(self, one: Assertion) -> bool:
        """Takes it out of the support, and says whether it was trusted enough to end the interval."""
        if self._waiting is one:
            self._waiting = None
        supported = self._support[one.stated].pop(one.id, None) is not None
        return supported and (one.stated or not self._support[True])

    def _close(self, at: datetime) -> None:
        if self._open:
            self._open.end = at
            self._closed.append(self._open)
        waiting, self._waiting, self._open = self._waiting, None, None
        self._support = {True: {}, False: {}}
        if waiting:
            self.hold(waiting, at)
