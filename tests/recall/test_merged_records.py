"""Recall with `knownAt`, across merges that were made or undone later."""

from tests.harness.client import ok
from tests.harness.shapes import now, works_at

INES, OLD = "ines@larkfield.example", "ines@mail.example"


def test_a_later_merge_or_unmerge_changes_no_text_of_an_earlier_time(api):
    api.save(email=INES, name="Ines Okafor", content="Likes coffee.", relations=[works_at("Alder")])
    old = api.save(email=OLD, name="Nessa Berg", content="Likes tea.", relations=[works_at("Birch")])[
        "recordId"
    ]
    api.save(email=OLD, content="Is allergic to shellfish.", pinned=True, conversationId="chat")
    api.save(email="oda@quillon.example", content="Had lunch with Nessa Berg, who likes soup.")
    api.document(name="Plan", value="Likes an early start.", recordIds=[OLD])
    api.settle()
    requests = [
        *({"about": ref, "aliasExpansion": widen} for ref in (OLD, INES) for widen in (False, True)),
        *({"query": "What is liked?", "about": ref} for ref in (OLD, INES)),
        *({"query": f"What does {name} like?"} for name in ("Nessa Berg", "Ines Okafor", old)),
    ]

    def texts(known_at):
        replies = [api.recall(knownAt=known_at, **request) for request in requests]
        return [
            [(text["text"], text.get("recordId")) for text in reply[source]]
            for reply in replies
            for source in ("profile", "memories", "documents")
        ]

    apart = now(api)
    expected = texts(apart)
    assert expected[0] == [("Is allergic to shellfish.", old)] and ("Likes tea.", old) in expected[1]
    ines = ok(api.post(f"/v1/records/{OLD}/merge", json={"into": INES}))["recordId"]
    assert texts(apart) == expected

    together = now(api)
    expected = texts(together)
    assert ("Likes tea.", ines) in expected[1]
    ok(api.post(f"/v1/records/{old}/unmerge"))
    assert texts(together) == expected
