"""Single and batch saves a second, and how soon a background edge appears."""

import statistics
import time
from itertools import count, islice

from benchmarks.serving import percentile, seconds, serving
from tests.harness.client import ok

ROUNDS = 5


def contact(n):
    return {
        "email": f"person{n}@firm{n % 200}.example",
        "name": f"Person Number{n}",
        "properties": {"job_title": f"Engineer {n % 40}", "city": f"City {n % 90}", "department": "Sales"},
        "relations": [
            {
                "relationType": "works_at",
                "toIdentity": {"kind": "websiteUrl", "value": f"firm{n % 200}.example"},
            }
        ],
    }


def edge_delay(api, n):
    save = {
        "email": f"late{n}@mail.example",
        "properties": {"company_name": f"Late {n}"},
        "collectionGraph": True,
    }
    record = ok(api.post("/v1/memory/save", json=save))["recordId"]
    start = time.perf_counter()
    while not api.edges(record=record):
        time.sleep(0.005)
    return time.perf_counter() - start


def main():
    contacts = map(contact, count())
    ready, single, batch = [], [], []
    with serving() as kith:
        api = kith.api

        def post(path, body):
            response = api.post(path, json=body)
            assert response.status_code == 200 and b'"error":{' not in response.content, response.text[:500]

        # The first round warms up. Background work runs during the saves, and ends between the parts.
        for _ in range(ROUNDS + 1):
            ready.append([seconds(api.get, "/readyz") for _ in range(300)])
            single.append([seconds(post, "/v1/memory/save", one) for one in islice(contacts, 300)])
            api.settle()
            batch.append(seconds(post, "/v1/memory/save/batch", {"items": list(islice(contacts, 1000))}))
            api.settle()
        delays = [edge_delay(api, n) for n in range(20)]
    ready, single = ([one for times in rounds[1:] for one in times] for rounds in (ready, single))
    single_rate, batch_rate = len(single) / sum(single), 1000 / statistics.median(batch[1:])
    save_ms, ready_ms = percentile(single, 50), percentile(ready, 50)
    print(f"/readyz p50            {ready_ms:8.2f} ms")
    print(f"single save p50        {save_ms:8.2f} ms   {save_ms / ready_ms:.1f} times /readyz")
    print(f"single saves           {single_rate:8.0f} a second")
    print(f"batches of 1,000       {batch_rate:8.0f} a second   {batch_rate / single_rate:.1f} times single")
    print(f"background edge after  {percentile(delays, 50):8.0f} ms, at most {1000 * max(delays):.0f} ms")


if __name__ == "__main__":
    main()
