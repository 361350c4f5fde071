"""How well names are joined and suggested as duplicates, and how long the search takes in a big scope."""

import argparse
import csv
import random
import statistics
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

from benchmarks.serving import seconds, serving
from tests.harness.client import ok

TYPES = {"Company": "company", "Person": "contact"}


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def save_all(api, items):
    """Each item's record id, or None where the save was refused."""
    replies = (
        ok(api.post("/v1/memory/save/batch", json={"items": items[at : at + 1000]}))["items"]
        for at in range(0, len(items), 1000)
    )
    return [one.get("recordId") for reply in replies for one in reply]


def suggested(api):
    pairs, more = [], {}
    while True:
        page = api.read("/v1/duplicates", **more)
        pairs += [tuple(record["recordId"] for record in item["records"]) for item in page["items"]]
        if not page["nextCursor"]:
            return pairs
        more = {"cursor": page["nextCursor"]}


def groups(pairs):
    found = {}
    for pair in pairs:
        whole = frozenset(pair).union(*(found.get(one, ()) for one in pair))
        found |= dict.fromkeys(whole, whole)
    return found


def connected(spellings, pairs):
    """For each company with several spellings: the share in its biggest group, and that of its pairs in one."""
    group = groups(pairs)
    biggest, pairwise = [], []
    for records in spellings.values():
        if (count := len(records)) > 1:
            sizes = Counter(group.get(one, one) if one else at for at, one in enumerate(records)).values()
            biggest.append(max(sizes) / count)
            pairwise.append(sum(size * (size - 1) for size in sizes) / (count * (count - 1)))
    return (
        f"{statistics.mean(biggest):.3f} ({statistics.mean(pairwise):.3f} of pairs), {len(biggest)} companies"
    )


def companies(api, rows):
    cluster = {row["name"]: row["cluster"] for row in rows}
    ids = dict(
        zip(cluster, save_all(api, [{"type": "company", "name": name} for name in cluster]), strict=True)
    )
    held, spellings = defaultdict(list), defaultdict(list)
    for name, record in ids.items():
        spellings[cluster[name]].append(record)
        held[record].append(cluster[name])
    refused = len(held.pop(None, []))
    joined = [one == other for labels in held.values() for one, other in combinations(labels, 2)]
    pairs = suggested(api)
    right = [pair for pair in pairs if set(held[pair[0]]) & set(held[pair[1]])]
    print(f"{len(ids)} spellings, {len(held)} records, {refused} refused as ambiguous")
    print(f"  joined: {joined.count(False)} wrong of {len(joined)}; connected {connected(spellings, [])}")
    print(f"  suggested: {len(right)} right of {len(pairs)}; connected {connected(spellings, right)}")


def labelled_pairs(api, rows):
    """Each pair has a scope of its own."""
    counts = Counter()
    for number, row in enumerate(rows):
        scope = api.scope(f"pair-{number}")
        one, other = save_all(
            scope, [{"type": TYPES[row["schema"]], "name": row[key]} for key in ("name1", "name2")]
        )
        outcome = "joined" if one == other else "suggested" if suggested(scope) else "apart"
        counts[row["schema"], row["is_match"], outcome] += 1
        scope.close()
    for (schema, is_match, outcome), count in sorted(counts.items()):
        print(f"{schema:8} match={is_match:6} {outcome:10} {count}")


def invented(count):
    """Four people to a company, from a stock of names that is small enough for many to be alike."""
    rng = random.Random(1)

    def stock(size):
        return [
            "".join(rng.choice("bdfghklmnprstvz") + rng.choice("aeiou") for _ in range(rng.randint(2, 4)))
            for _ in range(size)
        ]

    given, family, trades = stock(500), stock(10_000), stock(100)
    for number in range(count // 5):
        domain = f"firm{number}.example"
        yield {
            "type": "company",
            "name": f"{rng.choice(family)} {rng.choice(trades)} Ltd",
            "websiteUrl": domain,
        }
        for person in range(4):
            yield {"email": f"p{person}@{domain}", "name": f"{rng.choice(given)} {rng.choice(family)}"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--records", type=int, nargs="*", default=[10_000, 100_000], help="sizes to time")
    args = parser.parse_args()
    with serving() as kith:
        companies(kith.api.scope("companies"), read(args.data / "names/companies.csv"))
        labelled_pairs(kith.api, read(args.data / "names/pairs.csv"))
        for count in args.records:
            api = kith.api.scope(f"size-{count}")
            save_all(api, list(invented(count)))
            took = seconds(api.read, "/v1/duplicates")
            print(f"{count} records: first page in {took:.2f} s")


if __name__ == "__main__":
    main()
