"""Clients that mix saves and recalls without a pause, and the server's memory meanwhile."""

import argparse
import random
import threading
import time
from collections import Counter, defaultdict

import httpx
import psutil

from benchmarks import notes
from benchmarks.serving import new_org, percentile, serving

ORGS = 4
PERIODS = 10


def client(api, seed, stop, times, errors):
    rng = random.Random(seed)
    while not stop.is_set():
        saves = rng.random() < 0.5
        path, body = ("/v1/memory/save", notes.save(rng)) if saves else ("/v1/recall", notes.question(rng))
        start = time.perf_counter()
        try:
            outcome = api.post(path, json=body).status_code
        except httpx.TransportError as error:
            outcome = type(error).__name__
        times[path].append(time.perf_counter() - start)
        errors.update([] if outcome == 200 else [outcome])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=300)
    args = parser.parse_args()
    stop, times, errors = threading.Event(), defaultdict(list), Counter()
    with serving() as kith:
        orgs, server = (
            [new_org(kith, f"org-{number}") for number in range(ORGS)],
            psutil.Process(kith.server.popen.pid),
        )
        clients = [
            threading.Thread(
                target=client, args=(kith.client(orgs[seed % ORGS].key), seed, stop, times, errors)
            )
            for seed in range(args.clients)
        ]
        for thread in clients:
            thread.start()
        sizes, answered, pause = [], 0, args.seconds / PERIODS
        for period in range(1, PERIODS + 1):
            time.sleep(pause)
            before, answered = answered, sum(map(len, times.values()))
            sizes.append(server.memory_info().rss / 2**20)
            pending = sum(org.read("/v1/status")["pendingJobs"] for org in orgs)
            print(
                f"{period * pause:4.0f} s: {(answered - before) / pause:4.0f} a second, "
                f"{sizes[-1]:.0f} MB, {pending} jobs pending",
                flush=True,
            )
        stop.set()
        for thread in clients:
            thread.join()
        failed = sum(org.settle(600)["failedJobs"] for org in orgs)
    for path, taken in times.items():
        print(
            f"{path}: {len(taken):,} requests, p50 {percentile(taken, 50):.0f} ms, p95 {percentile(taken, 95):.0f} ms"
        )
    print(f"Errors: {dict(errors) or 'none'}. Failed jobs: {failed}.")
    print(f"Memory at the end is {sizes[-1] / sizes[1]:.2f} times that after a fifth of the time.")


if __name__ == "__main__":
    main()
