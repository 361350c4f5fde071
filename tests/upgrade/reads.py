"""The reads that are recorded: every read route, for everything that a scope holds."""

import re
from urllib.parse import quote

from tests.upgrade.history import ERASED, INES, LUKASZ, MAREK, PAT, TWIN

# The counters of one process are not stored.
NOT_STORED = {"/metrics"}

_REFS = [
    *(INES, TWIN, LUKASZ, ERASED, "l.wrobel@tram.example", "larkfield.example", "contact:crm:C-17", "LFR"),
    *("Łukasz Wróbel", "søren østergaard", "İpek Đurić-O’Neil", "Æsa", "Politechnika Łódzka"),
]
_QUERIES = {
    "/v1/records/search": [
        {"where": [{"property": "city", "op": "eq", "value": "łódź"}]},
        {"where": [{"property": "name", "op": "contains", "value": "Søren"}]},
        {"where": [{"property": "likes", "op": "contains", "value": "honey"}]},
        {"where": [{"property": "amount", "op": "gt", "value": 1000}]},
        {"type": "contact", "sort": ["-job_title"]},
        {
            "relatedTo": [
                {"from": "larkfield.example", "steps": [{"relationType": "works_at", "direction": "in"}]}
            ]
        },
        {"mentions": "Łukasz Wróbel"},
    ],
    "/v1/graph/traverse": [{"from": INES, "steps": [{"direction": "both", "repeat": True}]}],
    "/v1/graph/path": [{"from": INES, "to": MAREK}],
}

# Each is a source, an arm, a query and some text of the best result.
_QUESTIONS = [
    ("memories", "keyword", "Łódź", "repairs trams"),
    ("memories", "keyword", "Tromsø", "kayaks"),
    ("memories", "keyword", "蜂蜜", "keeps bees"),
    ("memories", "keyword", "hive", "on the roof"),
    ("memories", "keyword", "lighthouse", "ridge path"),
    ("memories", "keyword", "yearly", "yearly invoices"),
    ("memories", "keyword", "pilot", "is a pilot"),
    ("memories", "vector", "Who cannot eat seafood?", "shellfish"),
    ("memories", "vector", "mending small boats", "kayaks"),
    ("memories", "vector", "public transport mechanic", "repairs trams"),
    ("documents", "keyword", "INV-2041", "disputed"),
    ("documents", "vector", "a contested bill", "disputed"),
    ("records", "keyword", "honey", "Ines Okafor"),
    ("records", "vector", "chief executive", "Marek Dunn"),
    ("records", "entity", "What does Søren Østergaard do?", "Søren Østergaard"),
    ("records", "entity", "Tell me of Łukasz Wróbel", "own-id-7"),
]


def get(url, **params):
    return {"method": "GET", "url": url, "params": params}


def post(url, body):
    return {"method": "POST", "url": url, "json": body}


def of_scope(api, paths, times):
    """Each GET of the OpenAPI document's `paths` for each id, and at each of `times` if it takes them."""
    ids = {
        "records": [one["recordId"] for one in api.pages("/v1/records")],
        "edges": sorted({one["edgeId"] for one in api.edges(history=True)}),
        "context": [one["documentId"] for one in api.pages("/v1/context")],
        "imports": [one["importId"] for one in api.pages("/v1/imports")],
        # The list has every job whole, so one of each status will do.
        "jobs": list({one["status"]: one["jobId"] for one in api.pages("/v1/jobs")}.values()),
    }
    for path, taken in _gets(paths):
        noun = path.split("/")[2] if path.startswith("/v1/") else None
        if noun not in (*ids, "graph", "conflicts", "changes", "duplicates", "status"):
            continue
        urls = [re.sub(r"\{\w+\}", one, path) for one in ids[noun]] if "{" in path else [path]
        whole = {"limit": 1000} if "limit" in taken else {}
        variants = [{}, *(times if "asOf" in taken else ())]
        variants += [{name: True} for name in ("history", "includeRetired") if name in taken]
        yield from (get(url, **whole, **variant) for url in urls for variant in variants)


def of_org():
    yield from (get(path) for path in ("/healthz", "/readyz", "/v1/me", "/v1/settings", "/v1/export"))
    lists = ("relation-types", "properties", "properties/contact", "rules", "scopes", "usage")
    yield from (get(f"/v1/{path}", limit=1000) for path in lists)
    entries = ("relation-types/mentors", "properties/contact/tier", "rules/contact_school")
    yield from (get(f"/v1/{path}") for path in entries)


def of_history(api, times):
    """The reads that name what the first org's default scope holds."""
    yield from (get(f"/v1/records/{quote(ref, safe='')}") for ref in _REFS)
    yield from (post(url, body | when) for url in _QUERIES for body in _QUERIES[url] for when in ({}, *times))
    yield get("/v1/changes", cursor=api.read("/v1/changes", limit=5)["resumeCursor"])
    yield get("/v1/records", name="Søren Østergaard")
    yield get("/v1/context", record=INES)
    yield get("/v1/edges", **times[0], **times[1])


def questions(middle):
    """Each is a recall, the source to look in, and some text of the result that it must find."""
    for source, arm, query, text in _QUESTIONS:
        yield post("/v1/recall", {"query": query, "arms": [arm], "limit": 3}), source, text
    for body, source, text in [
        ({"query": "Who does Pat Lindqvist report to?"}, "graph", "Marek Dunn"),
        ({"query": "invoices", "about": PAT, "asOf": "2024-01-15"}, "memories", "monthly"),
        ({"query": "Ines Okafor", "knownAt": middle}, "records", '"vip": true'),
        ({"query": "bees", "tags": ["a,b"]}, "memories", "keeps bees"),
    ]:
        yield post("/v1/recall", body | {"limit": 3}), source, text


def _gets(paths):
    for path, methods in paths.items():
        if "get" in methods:
            yield path, {parameter["name"] for parameter in methods["get"].get("parameters", ())}
