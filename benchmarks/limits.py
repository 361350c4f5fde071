"""What it costs to refuse too much, and whether input just below a limit costs in proportion.

Costs are CPU seconds of the server and its Postgres, jobs included. The embedder is a stand-in outside
both: a model's time follows the number of passages, and would hide all the rest.
"""

import argparse
import csv
import io
import random
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import openpyxl
import orjson
import psutil

from benchmarks import search
from benchmarks.serving import serving
from tests.harness.client import ok
from tests.harness.oversized import BATCH, DOCUMENT, IMPORT, INES, MB, OVERSIZED, SAVE, body, upload
from tests.standins.embedders import Embedders

_WORDS = ("renewal", "audit", "invoice", "pilot", "budget", "roadmap", "contract", "support", "pricing")
_NAMES = ("Ines Okafor", "Marek Dunn", "Tomas Reyl", "Lena Voss", "Oda Lind")
_random = random.Random(0)


def _sentence(_):
    person, (one, other) = _random.choice(_NAMES), _random.sample(_WORDS, 2)
    return f"{person} asked about the {one} and the {other} of order {_random.randrange(10**6)}. "


SHAPES = {
    "prose": _sentence,
    "no spaces": lambda _: _random.choice(_WORDS),
    "addresses": lambda number: f"p{_random.randrange(10**6)}@firm{number % 100}.example ",
    "short lines": lambda _: f"# {_random.choice(_WORDS)}\n",
    "punctuation": lambda _: _random.choice(["a.", "-", "(", "@", "'", "1/"]),
}


def text(shape, size):
    out, parts = io.StringIO(), map(SHAPES[shape], count())
    while out.tell() < size:
        out.write(next(parts))
    return out.getvalue()[:size]


def _save(**fields):
    return SAVE, body(INES | {"smartGraph": True, "collectionGraph": True} | fields)


def _batch(size, **fields):
    items = [{"email": row.pop("email"), "properties": row} for row in search.contacts(size)]
    return BATCH, body({"items": [item | fields for item in items]})


def _relations(size):
    targets = ({"kind": "email", "value": row["email"]} for row in search.contacts(size))
    return _save(relations=[{"relationType": "colleague_of", "toIdentity": one} for one in targets])


def _versions(size):
    """One record whose title changes with every item."""
    return BATCH, body({"items": [INES | {"properties": {"job_title": f"Grade {n}"}} for n in range(size)]})


def _dry_run(write):
    def request(size):
        return IMPORT, upload(write(list(search.contacts(size)))) | {"params": {"dryRun": True}}

    return request


def _csv(rows):
    csv.writer(out := io.StringIO()).writerows([rows[0], *(row.values() for row in rows)])
    return out.getvalue().encode()


def _xlsx(rows):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [rows[0], *(row.values() for row in rows)]:
        sheet.append(list(row))
    book.save(out := io.BytesIO())
    return out.getvalue()


# By name: the larger size, and a function from a size to a path and the arguments of its POST.
ALLOWED = {
    **{f"save, {one}": (10**6, lambda size, one=one: _save(content=text(one, size))) for one in SHAPES},
    **{
        f"document, {one}": (
            10**6,
            lambda size, one=one: (
                DOCUMENT,
                body({"name": "Plan", "value": text(one, size), "extractEntities": True}),
            ),
        )
        for one in SHAPES
    },
    **{
        f"query, {one}": (10**4, lambda size, one=one: ("/v1/recall", body({"query": text(one, size)})))
        for one in ("prose", "no spaces", "addresses")
    },
    "batch": (1000, lambda size: _batch(size, collectionGraph=True)),
    "batch on one record": (1000, _versions),
    "relations": (1000, _relations),
    "properties": (1000, lambda size: _save(properties={f"field_{n}": n for n in range(size)})),
    "list property": (29_000, lambda size: _save(properties={"skus": [f"sku{n}" for n in range(size)]})),
    "text property": (10**6, lambda size: _save(properties={"note": text("prose", size)})),
    "body of 20 MB": (1000, lambda size: _batch(size, properties={"note": text("prose", 20_800)})),
    "dry run, CSV": (20_000, _dry_run(_csv)),
    "dry run, JSON Lines": (20_000, _dry_run(lambda rows: b"\n".join(map(orjson.dumps, rows)))),
    "dry run, XLSX": (20_000, _dry_run(_xlsx)),
}


def cpu_seconds(server):
    """A process that has ended counts among its parent's children."""
    total = 0
    for process in [server, *server.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def cost(server, call):
    """The call's CPU seconds, and the MB by which the server's resident size rose at its peak."""
    # Linux starts a new peak.
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")
    resident, start = server.memory_info().rss, cpu_seconds(server)
    call()
    peak = int(Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return cpu_seconds(server) - start, max(peak - resident, 0) / MB


def refusing(api, server, name):
    case, request = OVERSIZED[name], OVERSIZED[name].build()

    def call():
        assert api.post(case.path, **request).status_code == case.status

    start = time.perf_counter()
    seconds, growth = cost(server, call)
    waited, resident = time.perf_counter() - start, server.memory_info().rss / MB
    print(
        f"| {name} | {case.status} | {waited:.2f} | {seconds:.2f} | {growth:.0f} | {resident:.0f} |",
        flush=True,
    )


def taking(api, server, path, request, times):
    def call():
        for _ in range(times):
            waits = {"params": {"wait": 60}} if path in (SAVE, BATCH, DOCUMENT) else {}
            reply = ok(api.post(path, timeout=600, **waits | request))
            assert not reply.get("rejected") and not any("error" in one for one in reply.get("items", ()))
        assert api.settle(600)["failedJobs"] == 0

    seconds, growth = cost(server, call)
    return seconds / times, growth


def scaling(api, server, name, scopes):
    size, request = ALLOWED[name]
    # A query needs something to search, and is too quick for the clock's ticks.
    asks = name.startswith("query")
    (small, _), (large, growth) = (
        taking(api if asks else api.scope(next(scopes)), server, *request(one), 10 if asks else 1)
        for one in (size // 10, size)
    )
    print(
        f"| {name} | {size:,} | {small:.2f} | {large:.2f} | {large / small / 10:.1f} | {growth:.0f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="Run only the cases whose names hold one of these.")
    wanted = parser.parse_args().names or [""]
    refused, allowed = (
        [name for name in cases if any(one in name for one in wanted)] for cases in (OVERSIZED, ALLOWED)
    )
    with Embedders() as remote:
        env = {f"KITH_{name.upper()}": value for name, value in remote.settings("ollama:words").items()}
        with serving(**env) as kith:
            api, server = kith.api, psutil.Process(kith.server.popen.pid)
            for path, request in (_save(content=text("prose", 50_000)), _batch(100), _dry_run(_xlsx)(10)):
                taking(api, server, path, request, 1)
            api.recall(query=text("prose", 100))
            print(
                "| Refused | Status | Seconds | CPU seconds | Peak growth, MB | Resident after, MB |"
                + "\n"
                + "|---" * 6
                + "|"
            )
            for name in refused:
                refusing(api, server, name)
            print(
                "\n| Taken | Size | CPU seconds at a tenth | At the size | Ratio per unit | Peak growth, MB |"
            )
            print("|---" * 6 + "|")
            scopes = map(str, count())
            for name in allowed:
                scaling(api, server, name, scopes)


if __name__ == "__main__":
    main()
