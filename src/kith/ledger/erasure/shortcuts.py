"""Spares a replay from folding all of a slot's assertions at every time that one of them was recorded.

Both shortcuts give the history that the full replay gives. Where neither applies, the cost is quadratic.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import datetime
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from kith.ledger.slots import SlotAssertion


class SourceTimes(NamedTuple):
    public_id: str
    observed_at: datetime
    id: int
    recorded_at: datetime


class NextVersion(NamedTuple):
    """When the version after a source was observed, as far as Kith knew from `recorded_at` on."""

    recorded_at: datetime
    observed_at: datetime


# By source, the last to be recorded first.
NextVersions = Mapping[int, Sequence[NextVersion]]


class Segment(NamedTuple):
    """The assertions that decide the intervals which begin before `end`, and after the segment before."""

    rows: list[SlotAssertion]
    end: datetime | None


def next_versions_of(versions: Sequence[SourceTimes]) -> NextVersions:
    """`versions` are the sources of one save, in the order in which they were observed."""
    next_versions: dict[int, list[NextVersion]] = {}
    later: list[NextVersion] = []
    for version in reversed(versions):
        own = next_versions[version.id] = []
        while later and later[-1].recorded_at > version.recorded_at:
            own.append(later.pop())
        own += later[-1:]
        later.append(NextVersion(version.recorded_at, version.observed_at))
    return next_versions


def segments(
    rows: Sequence[SlotAssertion], next_versions: NextVersions, target: Callable[[SlotAssertion], Any]
) -> list[Segment]:
    """Cuts valid time where a caller stated another value, so that neither side can bear on the other.

    The statement must have been recorded no later than everything on one of its sides. Otherwise there was a
    time at which Kith knew both sides with nothing between them.
    """
    if not rows or any(row.corrects or (row.valid_to and not row.valid_from) for row in rows):
        return [Segment(list(rows), None)]
    groups = [(at, list(group)) for at, group in groupby(sorted(rows, key=_earliest), key=_earliest)]
    arrivals = [min(row.recorded_at for row in group) for _, group in groups]
    first_before, first_after = list(accumulate(arrivals, min)), list(accumulate(arrivals[::-1], min))[::-1]
    found: list[Segment] = []
    held: list[SlotAssertion] = []
    values: set[Hashable] = set()
    added_items: set[Hashable] = set()
    last_stated = last_until = groups[0][0]
    for index, (at, group) in enumerate(groups):
        if (
            last_stated < at
            and last_until <= at
            and (change := _certain_change(at, group, next_versions, target))
            and _is_new(target(change), values, added_items)
            and change.recorded_at <= max(first_before[index], first_after[index])
        ):
            found.append(Segment([*held, change], at))
            held, values, added_items = [], set(), set()
        held += group
        for row in group:
            last_stated = max(last_stated, row.observed_at, row.valid_from or at, *row.repeats)
            last_until = max([last_until, *(until.observed_at for until in end_times(row, next_versions))])
            values.add(_comparable(target(row)))
            if not row.stated and isinstance(target(row), list):
                added_items.update(map(_comparable, target(row)))
    return [*found, Segment(held, None)]


def runs(
    rows: Sequence[SlotAssertion], next_versions: NextVersions, record_events: Iterable[datetime]
) -> list[list[datetime]]:
    """The times at which the fold may change, in runs that only add to the evidence for one value.

    No change is undone within a run, so one that ends as it began changed nothing on the way.
    `record_events` are the times at which the records were merged, unmerged, archived or restored.
    """
    # What each time adds evidence for. None stands for any other change.
    events: dict[datetime, set[str | None]] = defaultdict(set, {time: {None} for time in record_events})
    arriving = {(_statement(row), row.observed_at, row.recorded_at): row.id for row in rows if row.series}
    restating = set()
    for row in rows:
        own = end_times(row, next_versions)
        if len(own) == 1 and not row.withdrawn_at and row.recorded_at <= own[0].recorded_at:
            again = arriving.get((_statement(row), own[0].observed_at, own[0].recorded_at), row.id)
            if again > row.id:
                restating.add(again)
                continue
        for time in (row.withdrawn_at, *(until.recorded_at for until in own)):
            if time:
                events[max(time, row.recorded_at)].add(None)
    for row in rows:
        is_plain = row.stance == "holds" and not row.valid_to and not (row.series and row.valid_from)
        for time in () if row.id in restating else (row.recorded_at, *row.repeats):
            events[time].add(repr(row.given_object_id or row.value) if is_plain else None)

    def run_of(time: datetime) -> object:
        return events[time] if len(events[time]) == 1 and None not in events[time] else time

    return [list(run) for _, run in groupby(sorted(events), key=run_of)]


def _certain_change(
    at: datetime,
    group: Sequence[SlotAssertion],
    next_versions: NextVersions,
    target: Callable[[SlotAssertion], Any],
) -> SlotAssertion | None:
    """Of the assertions that begin at one time, a statement whose value is sure to hold from then."""
    stated = [row for row in group if row.stated]
    is_certain = all(
        row.stance == "holds"
        and not row.withdrawn_at
        and (row.valid_from or at) == at
        and target(row) is not None
        and target(row) == target(stated[0])
        and all(until.observed_at > at for until in end_times(row, next_versions))
        for row in stated
    )
    return min(stated, key=lambda row: row.recorded_at) if stated and is_certain else None


def end_times(row: SlotAssertion, next_versions: NextVersions) -> Sequence[NextVersion]:
    """When a save stopped stating it, as Kith knew that at each time."""
    return next_versions[row.last_source_id] if row.last_source_id else ()


def _earliest(row: SlotAssertion) -> datetime:
    return min(row.observed_at, row.valid_from or row.observed_at)


def _comparable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((name, _comparable(item)) for name, item in value.items())
    return tuple(map(_comparable, value)) if isinstance(value, list) else value


def _is_new(value: Any, values: set[Hashable], added_items: set[Hashable]) -> bool:
    """Whether the segment cannot have ended on this value. Extracted items add up to lists that no row holds."""
    could_add_up = isinstance(value, list) and not added_items.isdisjoint(map(_comparable, value))
    return _comparable(value) not in values and not could_add_up


def _statement(row: SlotAssertion) -> tuple[Any, ...]:
    ends = (row.given_subject_id, row.given_object_id, repr(row.value), row.label)
    return (*ends, row.series, row.stance, row.channel, row.confidence, row.valid_from, row.valid_to)
