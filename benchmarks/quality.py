"""How much of the evidence recall finds, and how fast: python -m benchmarks.quality DATA [--ablate]"""

import argparse
import statistics
import time
from pathlib import Path
from typing import get_args

from benchmarks import datasets
from benchmarks.serving import new_org, percentile, serving
from kith.schemas.recall import Arm

BATCH = 1000
SETS = ("locomo", "2wiki", "musique")


def corpora(data, name):
    """The saves and the questions of each org that a set needs."""
    if name == "locomo":
        return [([turn.save() for turn in one.turns], one.questions) for one in datasets.locomo(data)]
    return [datasets.multi_hop(data, name)]


def load(api, saves):
    for start in range(0, len(saves), BATCH):
        refused = [item for item in api.batch(saves[start : start + BATCH])["items"] if "error" in item]
        assert not refused, refused[0]
    assert not api.settle(1800)["failedJobs"]


def ask(name, orgs, **fields):
    """Each question's share of evidence found, and its seconds. `orgs` pairs clients with their questions."""
    shares, times = [], []
    for api, questions in orgs:
        for question in questions:
            start = time.perf_counter()
            reply = api.recall(query=question.text, **fields)
            times.append(time.perf_counter() - start)
            found = [memory["externalId"] for memory in reply["memories"]]
            turns = name == "locomo"
            shares.append(datasets.recall_at(10 if turns else 5, found, question, distinct=not turns))
    return shares, times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--ablate", action="store_true", help="also ask with each arm off in turn")
    args = parser.parse_args()
    with serving() as kith:
        for name in args.sets:
            orgs = []
            for number, (saves, questions) in enumerate(corpora(args.data, name)):
                orgs.append((new_org(kith, f"{name}-{number}"), questions))
                load(orgs[-1][0], saves)
            shares, times = ask(name, orgs)
            print(
                f"{name}: {statistics.mean(shares):.3f} over {len(shares)} questions, "
                f"p50 {percentile(times, 50):.1f} ms, p95 {percentile(times, 95):.1f} ms"
            )
            for off in get_args(Arm) if args.ablate else ():
                shares, _ = ask(name, orgs, arms=[arm for arm in get_args(Arm) if arm != off])
                print(f"  without {off}: {statistics.mean(shares):.3f}")


if __name__ == "__main__":
    main()
