"""A small org's recall and job delay, idle and while another org imports a large file."""

import argparse
import random
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import psycopg

from benchmarks import imports, notes
from benchmarks.serving import new_org, percentile, seconds, serving
from kith.local import files
from tests.harness.client import ok
from tests.harness.databases import run_redis

SAVES = 300
RECALLS_A_ROUND = 5
PAUSE_SECONDS = 0.05


def probe(api, rng, goes_on):
    """Recalls, a save that waits for its job and one that does not, each after a pause."""
    times = defaultdict(list)
    while goes_on():
        for _ in range(RECALLS_A_ROUND):
            time.sleep(PAUSE_SECONDS)
            times["recall"].append(seconds(api.recall, **notes.question(rng)))
        for name, wait in (("job", 0), ("job, with wait", 60)):
            time.sleep(PAUSE_SECONDS)
            job = ok(api.post("/v1/memory/save", json=notes.save(rng), params={"wait": wait}))["job"]
            job = api.read(f"/v1/jobs/{job['jobId']}", wait=60)
            start, end = (datetime.fromisoformat(job[moment]) for moment in ("createdAt", "finishedAt"))
            times[name].append((end - start).total_seconds())
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--idle", type=float, default=30, help="seconds to measure before the import")
    parser.add_argument("--celery", action="store_true", help="run the jobs in a worker")
    args, rng = parser.parse_args(), random.Random(0)
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "contacts.csv")
        imports.write(path, args.rows)
        env = {"KITH_BROKER_URL": stack.enter_context(run_redis()).url} if args.celery else {}
        kith = stack.enter_context(serving(**env))
        if args.celery:
            kith.start("worker").expect(r"\[queues\]")
        small = new_org(kith, "small")
        small.batch(notes.save(rng) for _ in range(SAVES))
        small.settle()
        end = time.monotonic() + args.idle
        idle = probe(small, rng, lambda: time.monotonic() < end)
        loading = stack.enter_context(ThreadPoolExecutor(1)).submit(imports.load, kith.api, path)
        busy = probe(small, rng, lambda: not loading.done())
        report, _, taken = loading.result()
        print(
            f"{report['created']:,} rows and their rules in {taken:.0f} s, {args.rows / taken:.0f} a second"
        )
        for name in idle:
            for share in (50, 95):
                first, second = percentile(idle[name], share), percentile(busy[name], share)
                print(
                    f"  {name + f' p{share}':19} {first:6.1f} ms idle, {second:6.1f} ms meanwhile, "
                    f"{second / first:.2f} times ({len(idle[name])} and {len(busy[name])} samples)"
                )
        start, deleted = time.perf_counter(), ok(kith.api.delete("/v1/scopes/default"))
        print(
            f"Deleting its {deleted['records']:,} records was answered in {time.perf_counter() - start:.1f} s"
        )
        with psycopg.connect(files.read(kith.data_dir, files.POSTGRES_URL), autocommit=True) as conn:
            while conn.execute("SELECT FROM scopes WHERE org_id IS NULL").fetchall():
                time.sleep(0.5)
        print(f"  and its last row had gone after {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
