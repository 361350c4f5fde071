"""Random saves, replacements, erasures, merges and unmerges on records that share keys, against a small model."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count, takewhile

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from tests.harness.client import ok
from tests.harness.shapes import now, targets, works_at

PEOPLE = [f"p{n}@mail.example" for n in range(3)]
# A lead that has the first person's email, and a contact whose manager that person is.
LEAD, REPORT = "lead", "report@mail.example"
DAYS = 60


def day(number):
    return str(date(2024, 1, 1) + timedelta(days=number))


@dataclass
class Said:
    save_id: str
    person: str
    day: int
    # Stated both as a property and as an edge. None leaves both out.
    value: str | None
    synced: bool
    # For a save that archives or restores, the record that its person was part of then.
    of_record: str | None = None
    archives: bool | None = None

    @property
    def note(self):
        return f"Note {self.day}"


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


def is_archived(on, said, record):
    own = sorted((one for one in said if one.of_record == record and one.day <= on), key=lambda one: one.day)
    return bool(own) and own[-1].archives


def notes(said):
    """A synced save has only the text of its latest version."""
    latest = {one.save_id: one.note for one in sorted(said, key=lambda one: one.day)}
    return sorted(latest.values())


def keys_of(person):
    return {"type": "lead", "email": PEOPLE[0]} if person == LEAD else {"email": person}


class LedgerMachine(RuleBasedStateMachine):
    def __init__(self, org, name):
        super().__init__()
        self.org, self.api = org, org.scope(name)
        self.ids = {person: self.api.save(**keys_of(person))["recordId"] for person in [*PEOPLE, LEAD]}
        self.api.save(email=REPORT, properties={"manager_email": PEOPLE[0]}, collectionGraph=True)
        self.has_manager = True
        self.said, self.merges, self.erased = [], {}, set()
        self.free_days = list(range(DAYS))
        # At each earlier time, what had been said and merged, and who of today's records was there.
        self.past = []

    def remember(self):
        self.past.append((now(self.org), list(self.said), dict(self.merges), set(self.ids)))

    def family(self, person, merges):
        return {other for other in self.ids if standing(other, merges) == standing(person, merges)}

    @rule(
        person=st.sampled_from([*PEOPLE, LEAD]),
        place=st.integers(0, DAYS),
        value=st.sampled_from(["Alder", "Birch", "Cedar", None]),
        synced=st.booleans(),
    )
    def save(self, person, place, value, synced):
        on = self.free_days.pop(place % len(self.free_days))
        edges = [works_at(value)] if person != LEAD else []
        stated = {"properties": {"firm": value}, "relations": edges} if value else {}
        save = {
            "timestamp": day(on),
            "content": f"Note {on}",
            "externalId": "crm" if synced else None,
            **stated,
        }
        reply = ok(self.api.post("/v1/memory/save", json=keys_of(person) | save))
        self.said.append(Said(reply["saveId"], person, on, value, synced))
        assert {one.person for one in self.said if one.save_id == reply["saveId"]} == {person}
        self.remember()

    @rule(person=st.sampled_from(PEOPLE), place=st.integers(0, DAYS), archives=st.booleans())
    def archive(self, person, place, archives):
        on = self.free_days.pop(place % len(self.free_days))
        save = {"email": person, "timestamp": day(on), "content": f"Note {on}", "isArchived": archives}
        save_id = ok(self.api.post("/v1/memory/save", json=save))["saveId"]
        self.said.append(Said(save_id, person, on, None, False, standing(person, self.merges), archives))
        self.remember()

    @precondition(lambda self: {one.save_id for one in self.said} - self.erased)
    @rule(data=st.data())
    def erase(self, data):
        live = [one.save_id for one in self.said if one.save_id not in self.erased]
        save_id = live[data.draw(st.integers(0, len(live) - 1))]
        ok(self.api.delete(f"/v1/saves/{save_id}"))
        self.erased.add(save_id)

    @rule(person=st.sampled_from([*PEOPLE, LEAD]))
    def erase_record(self, person):
        """A plain save then makes each of those erased anew."""
        gone = self.family(person, self.merges)
        ok(self.api.delete(f"/v1/records/{self.ids[person]}"))
        self.erased |= {one.save_id for one in self.said if one.person in gone}
        for one in self.said:
            # What another's save said of an erased record goes with that record.
            if one.of_record in gone:
                one.of_record = None
        self.has_manager &= PEOPLE[0] not in gone
        for merges, people in [(self.merges, set()), *(then[2:] for then in self.past)]:
            people -= gone
            for merged in [merged for merged, into in merges.items() if {merged, into} & gone]:
                del merges[merged]
        self.ids |= {other: self.api.save(**keys_of(other))["recordId"] for other in sorted(gone)}

    @rule(pair=st.permutations(PEOPLE))
    def merge_or_unmerge(self, pair):
        one, other = (standing(person, self.merges) for person in pair[:2])
        if one != other:
            ok(self.api.post(f"/v1/records/{self.ids[one]}/merge", json={"into": self.ids[other]}))
            self.merges[one] = other
        else:
            merged = next(person for person in pair if person in self.merges)
            ok(self.api.post(f"/v1/records/{self.ids[merged]}/unmerge"))
            del self.merges[merged]
        self.remember()

    def check(self, known_at, said, merges, people, days):
        for person in sorted(people):
            ref, family = self.ids[person], self.family(person, merges)
            own = [one for one in said if one.person in family and one.save_id not in self.erased]
            for on in days:
                when = {"asOf": day(on)} | ({"knownAt": known_at} if known_at else {})
                record, value = self.api.record(ref, **when), value_on(on, own)
                whole = self.ids[standing(person, merges)]
                assert (record["recordId"], record["properties"].get("firm")) == (whole, value), when
                kept = [one for one in said if one.save_id not in self.erased]
                archived = is_archived(on, kept, standing(person, merges))
                assert record["isArchived"] == archived, when
                employers = [value] if value and person != LEAD and not archived else []
                assert targets(self.api, ref, **when) == employers, when
            if not known_at:
                assert sorted(one["text"] for one in self.api.pages(f"/v1/records/{ref}/memories")) == notes(
                    own
                )

    def teardown(self):
        days = [one.day for one in self.said]
        self.check(None, self.said, self.merges, self.ids, [*days, DAYS])
        for n, then in enumerate(self.past):
            self.check(*then, [[*days, DAYS][n % (len(days) + 1)]] if n % 2 else [DAYS])
        managed = (self.api.record(REPORT)["properties"], len(self.api.edges(record=REPORT)))
        edges = int(not self.api.record(self.ids[PEOPLE[0]])["isArchived"])
        assert managed == (({"manager_email": PEOPLE[0]}, edges) if self.has_manager else ({}, 0))


def test_any_history_reads_as_the_reference_says(api):
    names = (f"run-{n}" for n in count())
    run_state_machine_as_test(
        lambda: LedgerMachine(api, next(names)), settings=settings(max_examples=14, stateful_step_count=14)
    )
