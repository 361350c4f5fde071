"""The part of a reply that an upgrade must keep, and how two such parts are compared."""

import gzip
import json
from pathlib import Path

DUMP = Path(__file__).with_name("database.sql.gz")
RECORDING = Path(__file__).with_name("replies.json.gz")

# A release may build its search indexes anew. Recall shows whether they work.
_INDEX_KINDS = {"keywords", "mention", "memory_vector", "record_vector"}
_RECALL_SOURCES = ("records", "memories", "documents", "graph")


def recording():
    return json.loads(gzip.decompress(RECORDING.read_bytes()), object_hook=_without_name_keys)


def _without_name_keys(row):
    """A name's keys follow from its value, and a release may fold them anew. Refs show whether they work."""
    return _without(row, "key", "short_key") if row.get("kind") == "name" and "short_key" in row else row


def ask(api, request):
    """The status and body of the reply, without what depends on the clock, the server's settings or ranking."""
    response = api.request(**request)
    lasting = {"/v1/export": _export, "/v1/status": _status, "/v1/recall": _recall}.get(request["url"])
    if not response.is_success:
        body = {"code": response.json()["code"]}
    else:
        body = lasting(response) if lasting else response.json()
    return {"status": response.status_code, "body": body}


def _export(response):
    header, *lines, _ = map(json.loads, response.content.splitlines())
    scopes, rows = {}, (of_org := {})
    for line in lines:
        if line["kind"] == "scope":
            rows = scopes[line["row"]["name"]] = {}
        if line["kind"] not in _INDEX_KINDS:
            rows.setdefault(line["kind"], []).append(line["row"])
    return {"extent": header["extent"], "registry": header["registry"], "org": of_org, "scopes": scopes}


def _status(response):
    return _without(response.json(), "oldestJobAgeSeconds", "models")


def _recall(response):
    return {source: [_without(one, "score") for one in response.json()[source]] for source in _RECALL_SOURCES}


def _without(fields, *names):
    return {name: value for name, value in fields.items() if name not in names}


def differences(then, now, where=""):
    """Each place where `now` lacks or changes what `then` has. An object may gain fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        for name, value in then.items():
            if name in now:
                yield from differences(value, now[name], f"{where}.{name}")
            else:
                yield f"{where}.{name} is missing"
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{where}[{index}]")
    elif isinstance(then, list) and isinstance(now, list):
        yield f"{where} had {len(then)} items and has {len(now)}"
    elif then != now or isinstance(then, bool) != isinstance(now, bool):
        yield f"{where} was {then!r} and is {now!r}"
