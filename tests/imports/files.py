"""Sends files, and reads back what they became."""

import json

from tests.harness.client import ok

COUNTS = ("created", "updated", "unchanged", "skipped", "rejectedRows")


def send(api, content, mapping=None, headers=None, **params):
    data = {"mapping": json.dumps(mapping)} if mapping else None
    file = content.encode() if isinstance(content, str) else content
    return api.post(
        "/v1/imports",
        params={"wait": 60} | params,
        files={"file": ("data", file)},
        data=data,
        headers=headers,
    )


def load(api, content, mapping=None, **params):
    report = ok(send(api, content, mapping, **params))
    assert report["status"] == "done", report
    assert sum(report[count] for count in COUNTS) == report["rows"]
    return report


def refusal(api, content, mapping=None, **params):
    response = send(api, content, mapping, **params)
    assert response.status_code in (413, 422), response.text
    return response.json()


def counts(report):
    return {count: report[count] for count in COUNTS if report[count]}


def records(api, record_type, **params):
    page = api.read("/v1/records", type=record_type, limit=1000, **params)
    assert page["nextCursor"] is None
    return page["items"]


def keys(record, kind):
    return sorted(one["value"] for one in record["identities"] if one["kind"] == kind)


def links(api, relation, **params):
    return sorted(
        (one["from"]["name"], one["to"]["name"]) for one in api.edges(relationType=relation, **params)
    )
