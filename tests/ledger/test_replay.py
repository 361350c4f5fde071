"""An erasure's replay of a slot: its shortcuts change nothing, and its work grows with the slot."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from kith.domain.registry import default_registry
from kith.ledger.archiving import Archive, ArchivedPeriod
from kith.ledger.erasure import replay, shortcuts
from kith.ledger.slots import SlotAssertion
from kith.ledger.transaction import Slot, Transaction

TX = Transaction(
    _conn=None,
    org_id=1,
    scope_id=1,
    registry=default_registry(),
    registry_version=0,
    now=datetime.now(UTC),
    last_id=0,
    has_text=False,
)
UNMERGED = SimpleNamespace(
    relatives=lambda record: {record},
    all_relatives=set,
    times=lambda records: set(),
    canonical_at=lambda record, time: record,
)
PROPERTY, LIST = Slot("ines", "firm", False), Slot("ines", "firms", False)
EDGE = Slot("ines", "works_at", True)


def day(number):
    return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=number)


def assertion(slot, number, value, observed, recorded, **more):
    target = value if slot.is_edge else None
    value = {"A": ["a"], "B": ["b"], "C": ["a", "b"]}[value] if slot == LIST else value
    row = dict.fromkeys(("label", "via", "valid_from", "valid_to", "series", "until", "withdrawn_at"))
    row |= {"id": number, "source_id": number, "given_subject_id": "ines", "given_object_id": target}
    row |= {"value": value, "stance": "holds", "channel": "declared", "stated": True, "confidence": 1.0}
    row |= {"observed_at": day(observed), "recorded_at": day(recorded), "dated": True, "repeats": []}
    row |= {"corrects": False, "document_id": None, "subject_id": "ines", "object_id": target}
    return SimpleNamespace(**row | {"last_source_id": None} | more)


def stored(rows, next_versions):
    """Each version's assertions end with it, unless it is the last."""
    ends = {
        number: {"last_source_id": number, "until": later[0].observed_at}
        for number, later in next_versions.items()
        if later
    }
    return [SlotAssertion(**vars(row) | ends.get(row.id, {})) for row in rows]


def next_versions_of(rows):
    versions = sorted((row for row in rows if row.series), key=lambda row: (row.observed_at, row.id))
    return shortcuts.next_versions_of(versions)


def random_slot(rng, slot):
    """Assertions, mostly in order, and the versions of a save among which some say nothing of the slot."""
    rows, value, synced, odd = [], "A", rng.choice([0, 0, 0.5, 1]), rng.choice([0.03, 0.15])
    recorded = 0
    for number in range(1, rng.randint(3, 12)):
        value = rng.choice("ABC") if rng.random() < 0.5 else value
        observed = rng.randint(0, 24) if rng.random() < 2 * odd else 2 * number
        recorded += rng.random() < 0.85
        row = assertion(slot, number, value, observed, recorded + 10)
        if rng.random() < synced:
            row.series = "save"
        elif rng.random() < 0.3:
            row.stated, row.channel, row.confidence = False, "llm_inference", rng.choice([0.8, 0.9])
        elif rng.random() < 2 * odd:
            row.dated, row.repeats = rng.random() < 0.5, [day(recorded + 10.5 + rng.randint(0, 9))]
        for name, rare in {
            "stance": "ended",
            "label": rng.choice("xy"),
            "valid_from": day(rng.randint(0, 24)),
            "valid_to": day(rng.randint(25, 27)),
            "withdrawn_at": day(recorded + 10 + rng.randint(1, 5)),
        }.items():
            if rng.random() < odd:
                setattr(row, name, rare)
        rows.append(row)
    return [row for row in rows if rng.random() > odd], next_versions_of(rows)


def random_archive(rng):
    def period(record):
        start, learned = rng.randint(0, 24), rng.randint(8, 20)
        end, revised = (rng.choice([None, day(time + rng.randint(1, 8))]) for time in (start, learned))
        return ArchivedPeriod(record, day(start), end, day(learned), revised)

    return Archive({record: [period(record)] for record in ("ines", "A", "B") if rng.random() < 0.25})


def history(slot, rows, next_versions, archive):
    versions = replay.replay(TX, slot, stored(rows, next_versions), [], UNMERGED, next_versions, archive)
    return sorted(repr(replace(version, edge_id=None)) for version in versions)


def every_time(rows, next_versions, record_events):
    times = {
        time for row in rows for time in (row.recorded_at, row.withdrawn_at, *row.repeats) if time
    } | record_events
    return [
        [time] for time in sorted(times | {one.recorded_at for own in next_versions.values() for one in own})
    ]


@pytest.mark.parametrize("slot", [PROPERTY, LIST, EDGE])
def test_shortcuts_give_the_history_of_the_full_replay(slot, monkeypatch):
    cases = [(*random_slot(rng, slot), random_archive(rng)) for rng in map(random.Random, range(400))]
    quick = [history(slot, *case) for case in cases]

    monkeypatch.setattr(shortcuts, "segments", lambda rows, *_: [shortcuts.Segment(rows, None)])
    monkeypatch.setattr(shortcuts, "runs", every_time)
    for seed, case in enumerate(cases):
        assert quick[seed] == history(slot, *case), seed


@pytest.mark.parametrize("series", [None, "save"])
@pytest.mark.parametrize("same_for", [1, 40, 1000])
def test_a_long_history_is_not_folded_once_for_each_save(series, same_for, monkeypatch):
    count, folded, fold = 1000, [], replay.timeline_of
    rows = [assertion(EDGE, n, "AB"[n // same_for % 2], n, n, series=series) for n in range(count)]

    def counted(slot, rows, *more):
        folded.extend(rows)
        return fold(slot, rows, *more)

    monkeypatch.setattr(replay, "timeline_of", counted)
    versions = replay.replay(
        TX, EDGE, stored(rows, next_versions_of(rows)), [], UNMERGED, next_versions_of(rows), Archive()
    )

    current = [version for version in versions if version.recorded_to is None]
    assert len({version.edge_id for version in current}) == len(current) == count // same_for
    assert len(folded) < 10 * count


@pytest.mark.parametrize("erased", range(6))
def test_the_edges_that_outlive_an_erasure_keep_their_ids(erased):
    rows = stored([assertion(EDGE, n, value, n, n) for n, value in enumerate("AABBAA")], {})
    old = replay.replay(TX, EDGE, rows, [], UNMERGED, {}, Archive())
    new = replay.replay(TX, EDGE, rows[:erased] + rows[erased + 1 :], old, UNMERGED, {}, Archive())

    before, after = ([one.edge_id for one in side if not one.recorded_to] for side in (old, new))
    assert after == before
