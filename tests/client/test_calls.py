"""The client against a real server."""

import asyncio
import gzip
import io
import pickle
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from kith.client import AsyncClient, Client, Conflict, Invalid, NotFound, Unauthorized, batches
from kith.schemas.saves import Failure

OLA, PIA = "ola@quillon.example", "pia@quillon.example"
REPORTS_TO_PIA = [{"relation_type": "reports_to", "to_identity": {"kind": "email", "value": PIA}}]


def test_saving_reading_and_correcting(client):
    saved = client.save(
        email=OLA,
        content="Ola keeps bees.",
        properties={"hives": 3, "budget": Decimal("1.50")},
        relations=REPORTS_TO_PIA,
        timestamp=date(2024, 1, 1),
        wait=10,
    )
    (edge,) = saved.edges
    assert client.get_job(saved.job.job_id).status == "done"
    assert client.recall(query="bees").memories[0].save_id == saved.save_id
    assert client.get_record(OLA).properties["hives"] == 3
    assert client.get_record(OLA, as_of=datetime(2023, 1, 1, tzinfo=UTC)).properties == {}
    assert [path.path for path in client.traverse(OLA, [{"relation_type": "reports_to"}])] == [[edge]]
    assert [path.hops for path in client.find_paths(PIA, OLA)] == [1]
    assert [neighbour.record.record_id for neighbour in client.list_neighbours(OLA)] == [edge.to.record_id]
    assert {version.kind for version in client.list_history(OLA)} == {"property", "edge"}
    route = {"from_": OLA, "steps": [{"relation_type": "reports_to"}]}
    assert next(client.search_records(related_to=[route]).pages()).total == 1
    assert client.end_edge(edge.edge_id, "2024-06-30").valid_to.date() == date(2024, 7, 1)
    assert client.reject_edge(edge.edge_id).edges == 1

    other = client.save(email=PIA).record_id
    assert client.merge(PIA, into=OLA).merged_ids == [other]
    assert client.unmerge(other).records[0].record_id == other
    assert len(client.dismiss_duplicate(OLA, PIA).records) == 2
    assert client.erase_memory(next(client.list_memories(OLA)).memory_id).memories == 1
    document = client.save_document(name="Plan", value="Buy a hive.", record_ids=[OLA]).document_id
    assert client.get_document(document).value == "Buy a hive."
    assert client.erase_document(document).documents == 1


def test_the_org_is_configured(client):
    assert client.get_me().role == "admin"
    assert client.put_relation_type("audits", single_valued=True) == client.get_relation_type("audits")
    assert client.put_property("hive", "a/b", value_type="number") in list(client.list_properties_of("hive"))
    assert client.delete_property("hive", "a/b").value_type == "number"
    assert client.patch_settings(defaults={"smart_graph": True}).defaults.smart_graph
    assert client.backfill(channels=["collectionGraph"], dry_run=True).jobs == 0
    assert list(client.list_usage(since=date(2024, 1, 1))) == []


@pytest.mark.parametrize("name", ["AC/DC", "50% off?", "a#b&c+d", "Zoë 北京", "x%2Fy", "../scopes"])
def test_any_ref_reaches_its_record(client, name):
    assert client.save(type="project", name=name).record_id == client.get_record(name).record_id


def test_an_empty_or_dotted_ref_reaches_no_other_route(client):
    with pytest.raises(Invalid):
        client.get_record("")
    with pytest.raises(NotFound):
        client.get_record(".")


def test_batches_are_split_and_lists_page(client):
    items = [{"email": f"p{number}@quillon.example"} for number in range(1003)]
    items[1] = {"email": OLA, "properties": {"score": float("nan")}}
    items[1001] = {"emial": OLA}
    results = client.save_batch(iter(items), idempotency_key="night-1")
    failed = {place: result.error.code for place, result in enumerate(results) if isinstance(result, Failure)}
    assert failed == {1: "invalid_json", 1001: "invalid_request"}
    assert client.get_record("p1002@quillon.example").record_id == results[-1].record_id
    assert client.save_batch(items, idempotency_key="night-1") == results
    assert len({record.record_id for record in client.list_records(page_size=400)}) == 1001
    assert [len(page.items) for page in client.search_records(page_size=600).pages()] == [600, 401]
    assert client.save_batch([]) == []


def test_batches_are_split_by_size(client, monkeypatch):
    monkeypatch.setattr(batches, "_ROOM", 100)
    sent = []
    client._http.event_hooks["request"].append(sent.append)
    results = client.save_documents({"name": str(size), "value": "x" * size} for size in (50, 200, 60))
    assert [isinstance(result, Failure) for result in results] == [False, True, False]
    assert len(sent) == 2
    assert client.save_documents([{"name": "big", "value": "x" * 200}])[0].error.status == 413


def test_scopes_are_apart(client):
    with client.scope("user/1") as user:
        user.save(email=OLA)
    assert list(client.list_records()) == []
    assert client.delete_scope("user/1").records == 1
    with pytest.raises(Invalid):
        client.scope("")


def test_errors_are_typed_and_carry_the_problem(server, client):
    client.save_batch([{"email": email, "name": "Sam Roe"} for email in (OLA, PIA)])
    with pytest.raises(Conflict) as raised:
        client.get_record("Sam Roe")
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.problem.status, error.code, len(error.extra["candidates"])) == (409, "ambiguous", 2)
    with pytest.raises(Invalid, match="emial"):
        client.save(emial=OLA)
    with Client(server.url, "wrong") as stranger, pytest.raises(Unauthorized):
        stranger.status()


def test_a_compressed_stream_is_imported_whole(client, tmp_path):
    (tmp_path / "people.gz").write_bytes(gzip.compress(f"Email,Name\n{OLA},Ola Berg\n".encode()))
    with gzip.open(tmp_path / "people.gz") as file:
        preview = client.start_import(file, dry_run=True)
        assert client.start_import(file, preview.mapping, wait=10).created == 1


def test_the_async_client_does_the_same(server, api):
    async def work():
        async with AsyncClient(server.url, api.key, scope="a") as client:
            await asyncio.gather(client.save(email=OLA), client.save_batch([{"email": PIA}]))
            await client.start_import(io.BytesIO(b"Email\nsam@quillon.example\n"), wait=10)
            await client.export(exported := io.BytesIO())
            await client.scope("b").restore(exported)
            with pytest.raises(NotFound):
                await client.get_record("nobody")
            return [record async for record in client.scope("b").list_records(page_size=2)]

    assert len(asyncio.run(work())) == 3
