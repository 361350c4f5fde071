"""Whether the ledger's costs stay flat as history grows: a nightly sync, an erasure, and a wait for a lock.

Each pair is measured in turns, so that other work on the machine slows both alike. The embedder is a stand-in,
because a model's time is the same on both sides and would hide the rest.
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg

from benchmarks.serving import percentile, seconds, serving
from tests.harness.client import eventually, ok
from tests.standins.embedders import Embedders

ROWS, COLUMNS, NIGHTS, SCOPES = 200, 20, 50, 5
HISTORIES = (500, 5_000)


def nightly_file(night):
    """Of its columns, only `visits` changes."""
    others = [f"field_{column}" for column in range(COLUMNS - 4)]
    lines = [["email", "name", "company", "visits", *others]]
    for row in range(ROWS):
        own = [f"p{row}@firm{row % 20}.example", f"Person Number{row}", f"Firm {row % 20}", str(night)]
        lines.append(own + [f"{name} of {row}" for name in others])
    return "\n".join(map(",".join, lines))


def sync(api, night):
    ok(api.post("/v1/imports?wait=60", files={"file": nightly_file(night)}))
    while api.read("/v1/status")["pendingJobs"]:
        time.sleep(0.005)


def count(kith, table):
    with psycopg.connect(database_url(kith)) as conn:
        return conn.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def database_url(kith):
    return (kith.data_dir / "postgres.url").read_text().strip()


def nights(kith):
    old = kith.api.scope("old")
    for night in range(1, NIGHTS):
        sync(old, night)
    before = count(kith, "assertions")
    sync(old, NIGHTS)
    added = (count(kith, "assertions") - before) / ROWS
    second, late = [], []
    for number in range(1, SCOPES + 1):
        new = kith.api.scope(f"new-{number}")
        sync(new, 1)
        second.append(seconds(sync, new, 2))
        late.append(seconds(sync, old, NIGHTS + number))
    second, late = statistics.median(second), statistics.median(late)
    print(f"night 2 {second:.2f} s, night {NIGHTS} {late:.2f} s: {late / second:.2f} times")
    print(f"assertions added for each row on night {NIGHTS}: {added:g}")


def erasures(kith):
    saved = {}
    for size in HISTORIES:
        api = kith.api.scope(f"history-{size}")
        saves = (
            {"email": "ines@mail.example", "properties": {"topics": [f"t{n}", f"t{n + 1}"]}}
            for n in range(size)
        )
        saved[api] = [ok(api.post("/v1/memory/save", json=save))["saveId"] for save in saves]
        api.settle()
    times = {api: [] for api in saved}
    for tenth in (1, 3, 5, 7, 9):
        for api, ids in saved.items():
            start = time.perf_counter()
            ok(api.delete(f"/v1/saves/{ids[len(ids) * tenth // 10]}"))
            times[api].append(time.perf_counter() - start)
    short, long = map(statistics.median, times.values())
    print(
        f"erasing one save of {HISTORIES[0]} {short:.2f} s, of {HISTORIES[1]} {long:.2f} s: {long / short:.1f} times"
    )


def lock_waits(kith):
    busy, other = kith.api.scope("busy"), kith.api.scope("other")

    def save(api, number):
        body = {
            "email": f"p{number}@mail.example",
            "properties": {"company_name": "Alder"},
            "collectionGraph": True,
        }
        return ok(api.post("/v1/memory/save?wait=30", json=body))

    save(busy, 0)
    calm = [seconds(save, other, number) for number in range(100)]
    ok(
        busy.post(
            "/v1/memory/save",
            json={"name": "Ola", "properties": {"company_name": "Birch"}, "collectionGraph": True},
        )
    )
    with ThreadPoolExecutor(20) as pool, psycopg.connect(database_url(kith)) as holder:
        holder.execute("SELECT FROM scopes WHERE name = 'busy' FOR NO KEY UPDATE")
        waiting = [pool.submit(save, busy, number) for number in range(1, 21)]
        eventually(lambda: holder.execute("SELECT FROM pg_locks WHERE NOT granted").fetchall())
        beside = [seconds(save, other, number) for number in range(100, 200)]
        assert not any(future.done() for future in waiting)
    for future in waiting:
        future.result()
    ratio = percentile(beside, 50) / percentile(calm, 50)
    print(
        f"a save and its job beside 20 that wait for another scope: p50 {ratio:.2f}"
        f" times that of a calm server, the slowest {max(beside):.2f} s"
    )


PARTS = {"sync": nights, "erasure": erasures, "locks": lock_waits}


def main():
    with Embedders() as remote:
        env = {f"KITH_{name.upper()}": value for name, value in remote.settings("ollama:words").items()}
        with serving(**env) as kith:
            for name in sys.argv[1:] or PARTS:
                PARTS[name](kith)


if __name__ == "__main__":
    main()
