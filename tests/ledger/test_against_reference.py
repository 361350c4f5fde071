"""Random saves, replacements, erasures, merges and unmerges, against a small model of what they mean."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count, takewhile

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from tests.harness.client import ok
from tests.harness.shapes import now, targets, works_at

PEOPLE = [f"p{n}@mail.example" for n in range(3)]
DAYS = 60


def day(number):
    return str(date(2024, 1, 1) + timedelta(days=number))


@dataclass(frozen=True)
class Said:
    save_id: str
    person: str
    day: int
    # Stated both as a property and as an edge. None leaves both out.
    value: str | None
    synced: bool


def standing(person, merges):
    return standing(merges[person], merges) if person in merges else person


def value_on(on, said):
    """The value last observed, while some save that observed it since any other still states it."""
    observations = []
    for one in sorted(said, key=lambda one: one.day):
        versions = sorted((v for v in said if one.synced and v.save_id == one.save_id), key=lambda v: v.day)
        before = [version for version in versions if version.day < one.day]
        if one.value and one.day <= on and not (before and before[-1].value == one.value):
            dropped = any(one.day < later.day <= on and later.value != one.value for later in versions)
            observations.append((one.value, dropped))
    run = list(takewhile(lambda seen: seen[0] == observations[-1][0], reversed(observations)))
    return run[0][0] if any(not dropped for _, dropped in run) else None


class Ledger(RuleBasedStateMachine):
    def __init__(self, org, name):
        super().__init__()
        self.org, self.api = org, org.scope(name)
        self.ids = {person: self.api.save(email=person)["recordId"] for person in PEOPLE}
        self.said, self.merges, self.erased = [], {}, set()
        self.free_days = list(range(DAYS))
        # What had been said and merged at each earlier time.
        self.past = []

    def remember(self):
        self.past.append((now(self.org), list(self.said), dict(self.merges)))

    @rule(
        person=st.sampled_from(PEOPLE),
        place=st.integers(0, DAYS),
        value=st.sampled_from(["Alder", "Birch", "Cedar", None]),
        synced=st.booleans(),
    )
    def save(self, person, place, value, synced):
        on = self.free_days.pop(place % len(self.free_days))
        stated = {"properties": {"firm": value}, "relations": [works_at(value)]} if value else {}
        save = {"email": person, "timestamp": day(on), "externalId": person if synced else None, **stated}
        reply = ok(self.api.post("/v1/memory/save", json=save))
        self.said.append(Said(reply["saveId"], person, on, value, synced))
        self.remember()

    @precondition(lambda self: {one.save_id for one in self.said} - self.erased)
    @rule(data=st.data())
    def erase(self, data):
        live = [one.save_id for one in self.said if one.save_id not in self.erased]
        save_id = live[data.draw(st.integers(0, len(live) - 1))]
        ok(self.api.delete(f"/v1/saves/{save_id}"))
        self.erased.add(save_id)

    @rule(pair=st.permutations(PEOPLE))
    def merge_or_unmerge(self, pair):
        one, other = (standing(person, self.merges) for person in pair[:2])
        if one != other:
            ok(self.api.post(f"/v1/records/{one}/merge", json={"into": other}))
            self.merges[one] = other
        else:
            merged = next(person for person in pair if person in self.merges)
            ok(self.api.post(f"/v1/records/{self.ids[merged]}/unmerge"))
            del self.merges[merged]
        self.remember()

    def check(self, known_at, said, merges, days):
        for person in PEOPLE:
            whole = standing(person, merges)
            own = [
                one
                for one in said
                if standing(one.person, merges) == whole and one.save_id not in self.erased
            ]
            for on in days:
                when = {"asOf": day(on)} | ({"knownAt": known_at} if known_at else {})
                record, value = self.api.record(person, **when), value_on(on, own)
                assert (record["recordId"], record["properties"].get("firm")) == (self.ids[whole], value), (
                    when
                )
                assert targets(self.api, person, **when) == ([value] if value else []), when

    def teardown(self):
        days = [one.day for one in self.said]
        self.check(None, self.said, self.merges, [*days, DAYS])
        for n, (known_at, said, merges) in enumerate(self.past):
            self.check(known_at, said, merges, [[*days, DAYS][n % (len(days) + 1)]] if n % 2 else [DAYS])


def test_any_history_reads_as_the_reference_says(api):
    names = (f"run-{n}" for n in count())
    run_state_machine_as_test(
        lambda: Ledger(api, next(names)), settings=settings(max_examples=14, stateful_step_count=14)
    )
