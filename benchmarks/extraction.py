"""The model that KITH_LLM names, with and without the guards: python -m benchmarks.extraction DATA

"With" is what one save asserted, and "without" what the model's kept answers for that save proposed.
"""

import argparse
import os
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import psycopg

from benchmarks import extraction_sets as sets
from benchmarks.serving import new_org, serving
from kith.domain.identity.keys import is_filler
from kith.extraction.prompts import SUBJECT
from kith.local import files
from tests.harness.client import ok

PARTS = {"knowledgenet": 100, "memlab": 27, "sales_text": 10}
_SOURCE = "(SELECT max(id) FROM sources WHERE scope_id = %(scope)s AND content = %(text)s)"
_ANSWERS = f"SELECT answer FROM model_answers WHERE scope_id = %(scope)s AND source_id = {_SOURCE}"
_ASSERTED = f"""
    SELECT a.is_edge, s.name, a.predicate, o.name, a.value FROM assertions a
    JOIN records s ON (s.scope_id, s.id) = (a.scope_id, a.subject_id)
    LEFT JOIN records o ON (o.scope_id, o.id) = (a.scope_id, a.object_id)
    WHERE a.scope_id = %(scope)s AND a.source_id = {_SOURCE} AND NOT a.stated AND (a.is_edge OR a.stance = 'holds')
"""


def save(org, case):
    """The job, once it has ended, however slow the model."""
    api = org.scope(case.scope)
    job = ok(api.post(case.path, params={"wait": 5}, json=case.body))["job"]
    while job and job["status"] in ("queued", "running"):
        time.sleep(2)
        job = api.read(f"/v1/jobs/{job['jobId']}")
    return job


def asserted(db, source):
    return {
        (start or "", predicate, target or "") if is_edge else ("", predicate, str(value))
        for is_edge, start, predicate, target, value in db.execute(_ASSERTED, source)
    }


def proposed(db, source, subject):
    triples = set()
    for (answer,) in db.execute(_ANSWERS, source):
        for edge in answer.get("edges", ()):
            start, target = (
                subject if edge[end] in (SUBJECT, "") else edge[end] for end in ("source", "target")
            )
            triples.add((start, edge["relation"], target))
        values = ((value["name"], str(value["value"])) for value in answer.get("properties", ()))
        triples |= {("", name, value) for name, value in values if not is_filler(value)}
    return triples


def score(tally, side, triples, case):
    scored = [triple for triple in triples if case.is_scored(triple[1])]
    tally[side, "given"] += len(scored)
    tally[side, "right"] += sum(any(sets.fits(triple, label) for label in case.labels) for triple in scored)
    tally[side, "found"] += sum(any(sets.fits(triple, label) for triple in scored) for label in case.labels)


def report(part, tally, dropped, planned):
    saves, read = tally["saves"], max(tally["read"], 1)
    print(
        f"{part}: {saves} of {planned} saves, {tally['read']} read by the model, {tally['failed']} failed. "
        f"Each that was read: {tally['calls'] / read:.1f} calls, {tally['inputTokens'] / read:.0f} tokens in, "
        f"{tally['outputTokens'] / read:.0f} out"
    )
    for side in ("without", "with"):
        right, given, found = (tally[side, count] for count in ("right", "given", "found"))
        print(
            f"  {side} guards: precision {right / max(given, 1):.2f} ({right} of {given}), "
            f"recall {found / max(tally['labels'], 1):.2f} ({found} of {tally['labels']})"
        )
    print(f"  dropped: {dict(dropped.most_common())}", flush=True)


def run(kith, db, part, args):
    org = new_org(kith, part)
    options = {"kinds": args.kinds} if part == "sales_text" else {}
    cases = list(getattr(sets, part)(org, args.data, getattr(args, part), **options))
    tally, dropped = Counter(), Counter()
    # The turns of a conversation come in order.
    pool = ThreadPoolExecutor(args.clients if len({case.scope for case in cases}) > 1 else 1)
    try:
        # All memories first, then all edges: a local server reads the start of a prompt anew when it changes.
        for case in cases:
            if case.body.get("content") and case.body.get("entityGraph"):
                job = save(org, replace(case, body=case.body | {"entityGraph": False}))
                tally.update(job["usage"])
                dropped.update(drop["reason"] for drop in job["dropped"])
        for case, job in zip(cases, pool.map(partial(save, org), cases), strict=True):
            tally.update(saves=1, labels=len(case.labels))
            if job is None:
                continue
            tally.update(job["usage"], read=job["usage"]["calls"] > 0, failed=job["status"] == "failed")
            dropped.update(drop["reason"] for drop in job["dropped"])
            [(scope,)] = db.execute("SELECT max(id) FROM scopes WHERE name = %s", [case.scope])
            source = {"scope": scope, "text": (text := case.body.get("content") or case.body["value"])}
            sides = {"without": proposed(db, source, case.body["name"]), "with": asserted(db, source)}
            for side, triples in sides.items():
                score(tally, side, triples, case)
            if args.verbose:
                print(
                    f"    {text[:200]!r} {job['error'] or ''} {job['usage']} {sides}",
                    file=sys.stderr,
                    flush=True,
                )
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        report(part, tally, dropped, len(cases))
    if part == "memlab":
        edges = org.scope("memlab").edges()
        print(
            "  current edges:",
            [(one["from"]["name"], one["relationType"], one["to"]["name"]) for one in edges],
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    for part, size in PARTS.items():
        parser.add_argument(f"--{part.replace('_', '-')}", type=int, default=size, help="how many to save")
    parser.add_argument("--kinds", nargs="+", help="only these kinds of sales_text, such as call_notes")
    parser.add_argument("--clients", type=int, default=4, help="saves under way at once, in different scopes")
    parser.add_argument("--verbose", action="store_true", help="show each save on standard error")
    args = parser.parse_args()
    if not os.environ.get("KITH_LLM"):
        parser.error("set KITH_LLM to the model that is to be measured")
    # Leaving by an exception prints the part so far and stops the server.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with (
        serving() as kith,
        psycopg.connect(
            os.environ.get("KITH_DATABASE_URL") or files.read(kith.data_dir, files.POSTGRES_URL),
            autocommit=True,
        ) as db,
    ):
        print(os.environ["KITH_LLM"], flush=True)
        for part in args.parts:
            run(kith, db, part, args)


if __name__ == "__main__":
    main()
