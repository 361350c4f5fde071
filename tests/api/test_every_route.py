"""Every route of the OpenAPI document and every MCP tool, called by those who must not get through.

The requests come from the schemas, so a new route or field is covered without being listed. Each is first tried by
an owner, on a copy of the victim's org: one that no owner gets through with would prove nothing.
"""

import json
import re

import pytest
from fastapi.routing import iter_route_contexts

from kith.app import create_app
from kith.exports.file_format import MEDIA_TYPE
from kith.orgs.keys import ROLES, create_key, list_keys, revoke_key
from tests.api import operations
from tests.api.deriving import Deriving, leaked
from tests.api.furnishing import ORG_SECRET, SCOPE_SECRET, add_ines, furnish
from tests.api.problems import problem
from tests.harness.client import ok

SCOPE = "victim-4471"
OPEN = {"GET /healthz", "GET /readyz"}
# These show no text and no id, so what strangers get from them is compared with what they got before.
IMPERSONAL = {"GET /metrics", "GET /v1/status", "GET /v1/usage", "GET /v1/settings"}
PUBLIC_ID = re.compile(r"\b[a-z]+_[0-9a-f]{23}\b")


class World:
    def __init__(self, server):
        self.server = server
        org, other = server.org(), server.org()
        self.org, self.victim = org, org.scope(SCOPE)
        self.strangers = {"another org": other, "another scope": self.key("admin", "neighbour")}
        for stranger in self.strangers.values():
            add_ines(stranger)
        small = other.get("/v1/export?scope=default").content
        uploads = {
            MEDIA_TYPE: {"content": small},
            "multipart/form-data": {"files": {"file": "email,job_title\npetra@vantrel.example,Clerk\n"}},
        }
        self.operations = [*operations.routes(org, uploads), *operations.tools(org)]
        self.impersonal_before = self.impersonal()
        self.names = furnish(server, self.victim)
        self.export = org.get("/v1/export").content
        self.stored = stored(self.victim)
        self.marks = {SCOPE_SECRET, *PUBLIC_ID.findall(self.stored), *self.names.refs.values()}
        self.org_marks = {ORG_SECRET, *self.names.registry.values()}
        deriving = Deriving(self.names, self.marks | self.org_marks)
        self.requests = {
            op: deriving.requests(op, self.owner(op)) for op in self.operations if op.name not in OPEN
        }
        self.impersonal_after = self.impersonal()

    def key(self, role, scope=None, org=None):
        return self.server.client(
            create_key(self.server.runtime.engine, (org or self.org).org_name, role, scope)
        )

    def copy(self):
        """An org that holds what the victim's does, under the same ids."""
        org = self.server.org()
        ok(org.post("/v1/restore", content=self.export))
        return org

    def owner(self, operation):
        org = self.copy() if operation.changes else self.org
        return org if operations.Field(("query", "scope")) in operation.fields() else org.scope(SCOPE)

    def impersonal(self):
        return [
            op.send(stranger, op.arguments({}))
            for op in self.operations
            for stranger in self.strangers.values()
            if op.name in IMPERSONAL
        ]

    def working(self):
        return [(op, arguments) for op, found in self.requests.items() for arguments in found.working]

    def assert_untouched(self):
        assert stored(self.victim) == self.stored


def stored(client):
    """The registry and all rows of the client's scope."""
    header, *rows = client.get("/v1/export").text.splitlines()
    return "\n".join([json.dumps(json.loads(header)["registry"], sort_keys=True), *rows[:-1]])


@pytest.fixture(scope="module")
def world(server):
    return World(server)


def test_an_owner_gets_through_with_the_derived_requests(world):
    faults = [f"{op.name}: {fault}" for op, found in world.requests.items() for fault in found.faults]
    faults += [
        f"{op.name}: it showed its owner none of the data"
        for op, found in world.requests.items()
        if not (op.changes or found.shows_data or op.name in IMPERSONAL)
    ]
    advice = (
        "Give the schema an example, furnish() what the route names, or list a prose field in operations.py."
    )
    if faults:
        pytest.fail("\n".join([advice, *faults]), pytrace=False)
    with_lookups = {op.name for op, found in world.requests.items() if found.lookups}
    assert {
        "DELETE /v1/saves/{id}",
        "POST /v1/memory/save/batch",
        "POST /v1/recall",
        "tool forget",
    } <= with_lookups


def test_no_key_and_a_revoked_key_get_nowhere(world):
    engine, revoked, keyless = (
        world.server.runtime.engine,
        world.key("admin", SCOPE),
        world.victim.scope(SCOPE),
    )
    ok(revoked.get("/v1/records"))
    revoke_key(engine, world.org.org_name, list_keys(engine, world.org.org_name)[-1].key_id)
    del keyless.headers["Authorization"]
    for operation, arguments in world.working():
        for client in (keyless, revoked):
            assert operation.send(client, arguments).status == 401, operation.name
    world.assert_untouched()


def test_a_read_key_reads_and_changes_nothing(world):
    reader = world.key("read").scope(SCOPE)
    for operation, arguments in world.working():
        assert operation.role in ROLES, operation.name
        assert operation.send(reader, arguments).status == (200 if operation.role == "read" else 403), (
            operation.name
        )
    world.assert_untouched()


def test_a_write_key_changes_nothing_of_the_org_and_exports_nothing(world):
    org = world.copy()
    writer, scopes = world.key("write", org=org).scope(SCOPE), org.read("/v1/scopes")
    for operation, found in world.requests.items():
        reply = operation.send(writer, found.working[0])
        assert (reply.status == 403) == (operation.role == "admin"), operation.name
        assert '"exportedAt"' not in reply.text
    assert stored(org).splitlines()[0] == world.stored.splitlines()[0]
    assert org.read("/v1/scopes") == scopes


def test_a_key_that_is_bound_to_another_scope_cannot_ask_for_this_one(world):
    bound = world.strangers["another scope"].scope(SCOPE)
    for operation, arguments in world.working():
        assert operation.send(bound, arguments).status == 403, operation.name
    world.assert_untouched()


def test_a_scope_of_the_same_name_in_another_org_is_another_scope(world):
    namesake = world.server.org().scope(SCOPE)
    add_ines(namesake)
    marks = (world.marks | world.org_marks) - {SCOPE}
    for operation, arguments in world.working():
        if operation.role == "read":
            assert not leaked(operation.send(namesake, arguments), arguments, marks), operation.name


def test_counts_and_settings_show_nothing_of_others(world):
    assert len(world.impersonal_before) == 2 * len(IMPERSONAL)
    assert world.impersonal_after == world.impersonal_before


def walk(world, stranger, marks, chosen):
    """Sends the derived requests that are `chosen`: first those that must be refused, and writes last."""
    told = []

    def send(operation, arguments):
        reply = operation.send(stranger, arguments)
        assert reply.status < 500, (operation.name, arguments)
        assert not leaked(reply, [arguments, told], marks), (operation.name, arguments, reply.text)
        return reply

    def each(part):
        for operation, found in world.requests.items():
            yield from ((operation, given) for given in getattr(found, part) if chosen(found, given))

    for operation, arguments in each("lookups"):
        assert not send(operation, arguments).accepted, (operation.name, arguments)
    for operation, arguments in sorted(each("others"), key=lambda request: request[0].changes):
        if operation.changes:
            # What a stranger saves is its own, and may come back in any later reply.
            told[:] = [*world.names.of_records, *world.names.ids.values(), *world.names.registry.values()]
        send(operation, arguments)
    stranger.settle()
    for operation, arguments in world.working():
        if not operation.changes:
            send(operation, arguments)
    world.assert_untouched()


def test_another_org_finds_nothing_by_any_of_the_victims_names_in_any_field(world):
    walk(world, world.strangers["another org"], world.marks | world.org_marks, lambda *_: True)


def test_another_scope_of_the_org_finds_nothing_with_the_requests_that_serve_the_owner(world):
    def chosen(found, arguments):
        # The registry is the org's, so its scopes share it.
        shared = any(name in json.dumps(arguments) for name in world.org_marks)
        return arguments in found.working and not shared

    walk(world, world.strangers["another scope"], world.marks, chosen)


def test_outside_the_document_only_files_are_served_without_a_key(world):
    documented = {op.path for op in world.operations if isinstance(op, operations.Route)}
    served = {route.path for route in iter_route_contexts(create_app(world.server.runtime).routes)}
    files = {
        "/openapi.json",
        "/docs",
        "/docs/oauth2-redirect",
        "/static-offline-docs",
        "/console",
        "/console/",
    }
    assert served - documented == files | {"/mcp"}
    assert {op.name for op in world.operations if op.role is None} == OPEN
    anybody = world.server.client("none")
    for method in ("GET", "POST", "DELETE"):
        problem(anybody.request(method, "/mcp"), 401)
    for folder in ("/console", "/static-offline-docs"):
        for name in ("serving.py", "core.py", "__init__.py"):
            problem(anybody.get(f"{folder}/%2E%2E/{name}"), 404)
