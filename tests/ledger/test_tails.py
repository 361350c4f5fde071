"""Folding only the tail of a timeline gives what folding all of it gives."""

import random

import pytest

from kith.ledger import facts
from tests.harness.client import ok
from tests.harness.shapes import works_at


def day(number):
    return f"2024-{1 + number // 28:02}-{1 + number % 28:02}"


def random_save(rng, person, step):
    """Mostly in order and plain, as that is when a tail is tried."""
    value = rng.choice(["Alder", "Birch", "Cedar", None])
    save = {
        "email": f"p{person}@mail.example",
        "name": f"Ola Brandt{'e' * person}",
        "timestamp": day(3 * step),
    }
    if rng.random() < 0.15:
        save["timestamp"] = day(rng.randint(0, 60))
    if rng.random() < 0.2:
        return save | {"content": f"I work at {value or 'Dunn'}."}
    if rng.random() < 0.5:
        save["externalId"] = rng.choice("ab")
    if rng.random() < 0.15:
        save["validFrom"] = day(rng.randint(0, 50))
    if rng.random() < 0.1:
        save["validTo"] = day(rng.randint(51, 70))
    stated = {"properties": {"company_name": value}, "relations": [works_at(value)] if value else []}
    return save | (stated if rng.random() < 0.85 else {})


def history(api, people):
    def shown(fact):
        evidence = [[one["timestamp"] for one in fact[side]] for side in ("evidence", "conflicts")]
        return repr(
            (fact.get("value"), fact.get("to", {}).get("name"), fact["validFrom"], fact["validTo"], evidence)
        )

    found = (api.pages(f"/v1/records/p{person}@mail.example/history") for person in range(people))
    return [sorted(shown(fact) for fact in facts if not fact["recordedTo"]) for facts in found]


@pytest.mark.parametrize("seed", [1])
def test_tails_give_the_timelines_of_the_whole_fold(api, monkeypatch, seed):
    people, used, fold_tails = 40, [], facts._fold_tails

    def run(scope):
        rng = random.Random(seed)
        for step in range(14):
            saves = [random_save(rng, person, step) for person in range(people)]
            ok(scope.post("/v1/memory/save/batch?wait=30", json={"items": saves}))
        return history(scope, people)

    monkeypatch.setattr(facts, "_fold_tails", lambda *args: used.append(fold_tails(*args)) or dict(used[-1]))
    quick = run(api.scope("tails"))
    monkeypatch.setattr(facts, "_fold_tails", lambda *_: {})
    assert sum(map(len, used)) > 200
    assert quick == run(api.scope("whole"))
