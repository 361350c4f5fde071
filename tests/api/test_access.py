"""Keys, roles and scopes."""

import re

import pytest

from kith.db.sql import execute, fetch
from kith.db.tables import metadata
from kith.errors import Conflict, Invalid, NotFound
from kith.orgs.keys import create_key, list_keys, revoke_key
from kith.orgs.orgs import create_org
from tests.api.problems import problem
from tests.harness.client import ok


@pytest.fixture
def with_key(server, api):
    return lambda role, scope=None: server.client(
        create_key(server.runtime.engine, api.org_name, role, scope)
    )


def operations(api):
    for path, methods in api.read("/openapi.json")["paths"].items():
        if path.startswith("/v1/"):
            yield from ((method, re.sub(r"\{\w+\}", "x", path), spec) for method, spec in methods.items())


def scope_names(api):
    return [scope["name"] for scope in api.read("/v1/scopes")["items"]]


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer kith_unknown", "Basic YTpi"])
def test_every_route_wants_a_key_before_it_looks_at_the_request(api, header):
    for method, path, _ in operations(api):
        response = api.request(method, f"{path}?nonsense=1", content=b"{", headers={"Authorization": header})
        problem(response, 401, "unauthorized")
        assert response.headers["www-authenticate"] == "Bearer"


def test_a_write_key_saves_but_does_not_administer(with_key):
    writer = with_key("write")
    assert writer.save(email="ines@larkfield.example")["created"]
    assert "admin" in problem(writer.patch("/v1/settings", json={}), 403)
    problem(writer.put("/v1/relation-types/audits", json={}), 403)
    problem(writer.delete("/v1/scopes/default"), 403)


def test_a_revoked_key_stops_working_at_once(server, api, with_key):
    engine, reader = server.runtime.engine, with_key("read")
    reader.read("/v1/settings")
    key_id = list_keys(engine, api.org_name)[1].key_id
    with pytest.raises(NotFound):
        revoke_key(engine, server.org().org_name, key_id)
    revoke_key(engine, api.org_name, key_id)
    problem(reader.get("/v1/settings"), 401)
    assert [key.revoked_at is None for key in list_keys(engine, api.org_name)] == [True, False]


def test_keys_are_stored_hashed(server, api):
    with server.runtime.engine.begin() as conn:
        stored = str(fetch(conn, "SELECT * FROM api_keys"))
    assert "admin" in stored
    assert api.key[-16:] not in stored


def test_bad_orgs_and_keys_are_refused(server, api):
    engine = server.runtime.engine
    with pytest.raises(Conflict):
        create_org(engine, api.org_name)
    with pytest.raises(Invalid):
        create_org(engine, "")
    with pytest.raises(NotFound):
        create_key(engine, "no such org", "read")
    with pytest.raises(Invalid):
        create_key(engine, api.org_name, "root")
    with pytest.raises(Invalid):
        create_key(engine, api.org_name, "read", scope="")


@pytest.mark.parametrize("names", [[""], ["two words"], ["x" * 201], [".."], ["é".encode()], ["ana", "bo"]])
def test_a_bad_scope_header_never_falls_back_to_default(api, names):
    problem(api.get("/v1/settings", headers=[("Kith-Scope", name) for name in names]), 422, "invalid_scope")


def test_only_a_write_that_succeeds_makes_a_scope(api):
    ana = api.scope("auth0|ana/1")
    assert ana.read("/v1/records")["items"] == []
    problem(ana.post("/v1/memory/save", json={"recordId": "nobody"}), 404)
    assert scope_names(api) == ["default"]
    ana.save(email="ines@larkfield.example")
    assert scope_names(api) == ["auth0|ana/1", "default"]
    assert ok(api.delete("/v1/scopes/auth0%7Cana%2F1"))["records"] == 1


def test_a_bound_key_reaches_its_scope_alone(api, with_key):
    ana = with_key("admin", "ana")
    ana.save(email="ines@larkfield.example")
    api.scope("bo").save(email="tomas@quillon.example")
    assert api.scope("ana").record("ines@larkfield.example") == ana.scope("ana").record(
        "ines@larkfield.example"
    )
    assert scope_names(ana) == ["ana"]
    for refused in (
        ana.scope("bo").get("/v1/records"),
        ana.scope("default").get("/v1/records"),
        ana.delete("/v1/scopes/bo"),
        ana.delete("/v1/scopes/unknown"),
        ana.patch("/v1/settings", json={"phoneRegion": "GB"}),
        ana.put("/v1/relation-types/audits", json={}),
        ana.put("/v1/properties/contact/plan", json={}),
        ana.delete("/v1/rules/contact_company_name"),
        ana.get("/v1/usage"),
    ):
        problem(refused, 403, "forbidden")
    ok(ana.delete("/v1/scopes/ana"))
    assert scope_names(api) == ["bo", "default"]


def test_deleting_a_scope_leaves_no_row_of_it(server, api):
    for client in (api, api.scope("leaver")):
        client.save(
            email="ines@larkfield.example",
            content="Prefers violet packaging.",
            properties={"company_name": "Larkfield"},
            collectionGraph=True,
        )
        client.document(name="Plan", value="Renews in May.", recordIds=["ines@larkfield.example"])
    with server.runtime.engine.begin() as conn:
        (scope,) = fetch(conn, "SELECT id FROM scopes WHERE name = 'leaver'")
    problem(server.org().delete("/v1/scopes/leaver"), 404)

    assert ok(api.delete("/v1/scopes/leaver")) == {
        "name": "leaver",
        "records": 2,
        "saves": 1,
        "documents": 1,
        "purged": True,
    }
    with server.runtime.engine.begin() as conn:
        for table in metadata.tables.values():
            if "scope_id" in table.columns:
                assert not fetch(conn, f"SELECT 1 FROM {table.name} WHERE scope_id = :id", id=scope.id)
    assert len(api.read("/v1/records")["items"]) == 2

    ok(api.delete("/v1/scopes/default"))
    assert scope_names(api) == ["default"]
    assert api.read("/v1/records")["items"] == []


def test_usage_is_listed_by_day_and_channel_with_a_total(server, api):
    with server.runtime.engine.begin() as conn:
        execute(
            conn,
            """INSERT INTO usage SELECT id, CAST(day AS date), channel, 1, 100, 10, 0.25
            FROM orgs, unnest(ARRAY['2025-06-01', '2025-06-02']) day, unnest(ARRAY['a', 'b']) channel
            WHERE name = :org""",
            org=api.org_name,
        )
    first = api.read("/v1/usage", limit=3)
    assert first["total"] == {"calls": 4, "inputTokens": 400, "outputTokens": 40, "costUsd": 1.0}
    (last,) = api.read("/v1/usage", cursor=first["nextCursor"])["items"]
    assert (last["day"], last["channel"], last["inputTokens"]) == ("2025-06-02", "b", 100)
    assert api.read("/v1/usage", since="2025-06-02")["total"]["calls"] == 2
    assert server.org().read("/v1/usage")["total"]["calls"] == 0
