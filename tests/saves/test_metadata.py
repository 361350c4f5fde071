"""The caller's own metadata on saves and documents."""

from tests.harness.client import ok

OLA = "ola@quillon.example"
LINK = {"url": "https://mail.example/zanzibar", "thread": {"size": 3}}


def metadata(api):
    return [memory["metadata"] for memory in api.read(f"/v1/records/{OLA}/memories")["items"]]


def test_it_comes_back_everywhere_and_is_not_searched(api):
    saved = api.save(email=OLA, content="Ola keeps bees.", metadata=LINK)
    document = api.document(name="Hives", value="Bees need water.", metadata=LINK)
    found = api.recall(query="bees")
    assert [hit["metadata"] for hit in (*found["memories"], *found["documents"])] == [LINK, LINK]
    assert api.read(f"/v1/saves/{saved['saveId']}")["metadata"] == LINK
    assert api.read(f"/v1/context/{document['documentId']}")["metadata"] == LINK
    assert "zanzibar" not in api.recall(query="zanzibar")["context"]
    assert api.get("/v1/export").text.count("zanzibar") == 2
    ok(api.delete(f"/v1/saves/{saved['saveId']}"))
    ok(api.delete(f"/v1/context/{document['documentId']}"))
    assert "zanzibar" not in api.get("/v1/export").text


def test_a_repeat_replaces_it_only_if_it_has_some(api):
    for given, expected in ((None, {}), (LINK, LINK), (None, LINK), ({"n": 2}, {"n": 2}), (LINK, LINK)):
        saved = api.save(email=OLA, content="Ola keeps bees.", metadata=given)
        assert metadata(api) == [expected] == [api.read(f"/v1/saves/{saved['saveId']}")["metadata"]]


def test_a_new_version_has_only_its_own(api):
    for given in (LINK, {"n": 2}, {}):
        api.save(email=OLA, externalId="a", content="Ola keeps bees.", metadata=given)
        document = api.document(name="Hives", value="Bees need water.", metadata=given)
        assert metadata(api) == [given] == [api.read(f"/v1/context/{document['documentId']}")["metadata"]]


def test_it_is_a_small_object(api):
    for given, cause in (({"a": "é" * 2100}, "4,096 bytes"), ([1], "dictionary")):
        response = api.post("/v1/memory/save", json={"email": OLA, "content": "Hi.", "metadata": given})
        assert response.status_code == 422
        assert cause in response.json()["detail"]


def test_an_erasure_takes_that_of_a_speaker_and_lists_the_rest(api):
    api.save(email="uma@mail.example", name="Uma Rask")
    sender = {"from": "uma@mail.example"}
    spoken = api.save(email=OLA, speaker="Uma Rask", content="I am away.", metadata=sender)
    other = api.save(email=OLA, content="The quote went out.", metadata=sender)
    places = ok(api.delete("/v1/records/uma@mail.example"))["stillNamedIn"]
    assert [(place["place"], place["saveId"]) for place in places] == [("metadata", other["saveId"])]
    assert api.read(f"/v1/saves/{spoken['saveId']}")["metadata"] == {}
