"""Bodies, URLs and retries, which all routes treat alike."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from tests.api.problems import problem
from tests.harness.client import ok
from tests.harness.shapes import works_at

AUDITS = "/v1/relation-types/audits"


@pytest.mark.parametrize(
    "body",
    [b"{", b'{"description": NaN}', b'{"description": 1e999}', rb'{"description": "\ud83d"}', b'"\xff"'],
)
def test_what_is_not_json_is_refused(api, body):
    problem(api.put(AUDITS, content=body), 422, "invalid_json")


@pytest.mark.parametrize(("depth", "code"), [(64, "request"), (65, "json"), (100_000, "json")])
def test_nesting_is_limited(api, depth, code):
    inner = "[" * (depth - 1) + "]" * (depth - 1)
    problem(api.put(AUDITS, content=f'{{"toTypes": [], "examples": {inner}}}'), 422, f"invalid_{code}")


@pytest.mark.parametrize("body", [b"", b"null", b"[]", b"7"])
def test_a_body_must_be_an_object(api, body):
    assert problem(api.put(AUDITS, content=body), 422).startswith("body: ")


@pytest.mark.parametrize("headers", [{}, {"Content-Type": "application/x-www-form-urlencoded"}])
def test_a_body_is_json_whatever_its_content_type(api, headers):
    assert ok(api.put(AUDITS, content=b'{"single_valued": true}', headers=headers))["singleValued"]


def test_a_body_over_the_limit_is_refused_with_or_without_a_length(api):
    megabyte = b" " * 2**20
    assert "20 MB" in problem(api.put(AUDITS, content=megabyte * 20 + b"{}"), 413, "body_too_large")
    assert "20 MB" in problem(api.put(AUDITS, content=iter([megabyte] * 21)), 413, "body_too_large")
    ok(api.put(AUDITS, content=megabyte * 19 + megabyte[2:] + b"{}"))


def test_nul_is_dropped_from_json_and_refused_in_urls(api):
    stored = ok(api.put(AUDITS, json={"descrip\0tion": "a\0b", "examples": ["\0c", r"\u0000"]}))
    assert (stored["description"], stored["examples"]) == ("ab", ["c", r"\u0000"])
    assert "NUL" in problem(api.delete("/v1/scopes/a%00b"), 422)
    assert "NUL" in problem(api.get("/v1/scopes?cursor=a%00b"), 422)
    problem(api.get("/v1/scopes?cursor=YQBi"), 422, "invalid_cursor")
    problem(api.get("/v1/%00"), 404)


def test_a_validation_error_names_field_and_limit_but_not_the_value(api):
    response = api.put(AUDITS, json={"inverse": "secret" * 100, "symetric": True})
    detail = problem(response, 422, "invalid_request")
    assert "inverse" in detail and "200" in detail and "symetric: unknown field" in detail
    assert "secret" not in response.text


def test_a_problem_stays_short_whatever_was_sent(api):
    response = api.put(AUDITS, json={f"{number}{'x' * 1000}": 0 for number in range(1000)})
    assert "980 more" in problem(response, 422)
    assert len(response.content) < 10_000


@pytest.mark.parametrize(
    ("query", "named"),
    [("limt=3", "limt"), ("limit=1001", "1000"), ("limit=1&limit=2", "once"), ("wait=1", "wait")],
)
def test_a_bad_query_is_refused_by_name(api, query, named):
    assert named in problem(api.get(f"/v1/rules?{query}"), 422, "invalid_request")


def test_a_route_with_no_parameters_refuses_one(api):
    assert "scope" in problem(api.get("/v1/settings?scope=ana"), 422)


@pytest.mark.parametrize("wait", ["61", "-1", "nan", "soon", ""])
def test_wait_is_0_to_60_seconds(api, wait):
    assert "60" in problem(api.put(AUDITS, params={"wait": wait}, json={}), 422)
    problem(api.get(AUDITS), 404)
    ok(api.put(AUDITS, params={"wait": 0.5}, json={}))


def test_a_query_takes_snake_case_and_an_unencoded_plus(api):
    api.save(
        email="ines@larkfield.example", properties={"job_title": "CTO"}, timestamp="2025-06-01T08:00:00Z"
    )
    before = api.read("/v1/records/ines@larkfield.example?as_of=2025-06-01T09:00:00+02:00")
    after = api.read("/v1/records/ines@larkfield.example?asOf=2025-06-01T11:00:00+02:00")
    assert (before["properties"], after["properties"]) == ({}, {"job_title": "CTO"})
    assert "SECRET" not in problem(api.get("/v1/edges?asOf=2025-06-01secret"), 422).upper()


@pytest.mark.parametrize("name", ["AC/DC", "50%2F50", "100%", "a/history", "größe ?#"])
def test_a_path_segment_is_decoded_exactly_once(api, name):
    path = f"/v1/properties/contact/{quote(name, safe='')}"
    assert ok(api.put(path, json={}))["name"] == name
    assert api.read(path)["name"] == name


def test_unknown_routes_and_methods_are_problems(api):
    problem(api.get("/v1/nothing"), 404, "not_found")
    response = api.post("/v1/settings")
    problem(response, 405, "method_not_allowed")
    assert response.headers["allow"] == "GET, HEAD, PATCH"
    assert api.post(AUDITS).headers["allow"] == "DELETE, GET, HEAD, PUT"
    problem(api.post("/console/main.js"), 405)


@pytest.mark.parametrize("scope", ["default", "unwritten"])
def test_a_retried_write_is_answered_and_not_done_again(api, scope):
    client = api.scope(scope)
    first = ok(client.put(AUDITS, json={"inverse": "old"}, headers={"Idempotency-Key": "k1"}))
    ok(client.put(AUDITS, json={"inverse": "new"}))
    again = client.put(f"{AUDITS}?wait=1", json={"inverse": "old"}, headers={"Idempotency-Key": '"k1"'})
    assert ok(again) == first
    assert client.read(AUDITS)["inverse"] == "new"
    other = client.put(AUDITS, json={"inverse": "other"}, headers={"Idempotency-Key": "k1"})
    problem(other, 422, "idempotency_key_reused")


def test_retries_that_race_all_get_the_one_reply(api):
    stored = ok(api.put(AUDITS, json={}))
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: ok(api.delete(AUDITS, headers={"Idempotency-Key": "k"})), range(8))
    assert list(replies) == [stored] * 8


def test_a_refused_write_does_not_use_up_its_key(api):
    problem(api.delete(AUDITS, headers={"Idempotency-Key": "k"}), 404)
    ok(api.put(AUDITS, json={}, headers={"Idempotency-Key": "k"}))
    assert "255" in problem(api.put(AUDITS, json={}, headers={"Idempotency-Key": "k" * 256}), 422)


@pytest.mark.parametrize("scope", ["default", "ana"])
def test_a_retried_scope_deletion_spares_what_was_saved_since(api, scope):
    client = api.scope(scope)
    client.save(email="ines@larkfield.example")
    first = ok(client.delete(f"/v1/scopes/{scope}", headers={"Idempotency-Key": "k"}))
    client.save(email="tomas@quillon.example")
    assert ok(client.delete(f"/v1/scopes/{scope}", headers={"Idempotency-Key": "k"})) == first
    assert client.record("tomas@quillon.example")["type"] == "contact"


def test_an_empty_filter_is_not_left_out(api):
    api.save(email="ines@larkfield.example", relations=[works_at("Larkfield")])
    assert len(api.edges()) == 1
    assert api.edges(documentId="") == []
