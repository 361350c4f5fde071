import json

import pytest

INES = "ines@larkfield.example"
TOMAS = "tomas@larkfield.example"


def works_at(site, **more):
    return [{"relationType": "works_at", "toIdentity": {"kind": "websiteUrl", "value": site}} | more]


def found(reply):
    return {record["name"] for record in reply["records"]}, {memory["text"] for memory in reply["memories"]}


@pytest.fixture(scope="module")
def crm(server):
    api = server.org()
    staff = {"relations": works_at("larkfield.example")}
    api.batch(
        [
            {"websiteUrl": "larkfield.example", "name": "Larkfield", "properties": {"industry": "Robotics"}},
            {"email": INES, "name": "Ines Okafor", "content": "Budget is tight.", "timestamp": "2024-01-01"}
            | staff,
            {"email": INES, "content": "Likes tea.", "timestamp": "2025-01-01"},
            {"email": INES, "content": "Joined a choir.", "timestamp": "2023-01-01"},
            {"email": TOMAS, "name": "Tomas Reyl", "content": "Budget is generous."} | staff,
            {"email": "oda@larkfield.example", "name": "Oda Brandt", "content": "Runs the lab."},
            {
                "email": "gone@larkfield.example",
                "name": "Gil Moved",
                "relations": works_at("quillon.example"),
            },
            {"email": "pia@gmail.com", "name": "Pia Lund", "content": "Met Ines Okafor's team."},
            {"email": "pia@gmail.com", "content": f"Wrote to {INES}."},
            {"email": "rob@gmail.com", "name": "Rob Hale", "content": "Ines Marsh met Ada Okafor."},
        ]
    )
    api.document(name="Hers", value="Budget notes.", recordIds=[INES])
    api.document(name="His", value="Budget notes on Tomas.", recordIds=[TOMAS])
    return api


@pytest.mark.parametrize("query", [None, "budget", f"Is the budget of Tomas Reyl ({TOMAS}) generous?"])
def test_about_one_colleague_shows_nothing_of_the_other(crm, query):
    reply = crm.recall(about=INES, query=query, minRelevance=0)
    assert found(reply) == ({"Ines Okafor"}, {"Budget is tight.", "Likes tea.", "Joined a choir."})
    assert [document["name"] for document in reply["documents"]] == ["Hers"]
    assert [(path["record"]["name"], path["hops"]) for path in reply["graph"]] == [("Larkfield", 1)]
    assert not [word for word in ("tomas", "generous", "robotics") if word in json.dumps(reply).lower()]


def test_a_digest_is_newest_first(crm):
    reply = crm.recall(about={"kind": "email", "value": INES}, limit=2)
    assert [memory["text"] for memory in reply["memories"]] == ["Likes tea.", "Budget is tight."]


def test_an_unknown_record_is_never_a_wider_search(crm):
    assert (
        crm.post("/v1/recall", json={"about": "nobody@larkfield.example", "query": "budget"}).status_code
        == 404
    )


@pytest.mark.parametrize("query", [None, "budget"])
def test_alias_expansion_adds_the_company_its_people_and_mentions(crm, query):
    reply = crm.recall(about=INES, query=query, aliasExpansion=True, minRelevance=0)
    records, memories = found(reply)
    assert reply["records"][0]["name"] == "Ines Okafor"
    assert records == {"Ines Okafor", "Larkfield", "Tomas Reyl", "Oda Brandt"}
    assert memories - {"Budget is tight.", "Likes tea.", "Joined a choir."} == {
        "Budget is generous.",
        "Runs the lab.",
        "Met Ines Okafor's team.",
        f"Wrote to {INES}.",
    }
    assert {document["name"] for document in reply["documents"]} == {"Hers", "His"}
    assert {path["record"]["name"] for path in reply["graph"]} == {"Larkfield", "Tomas Reyl"}
    assert reply["warnings"] == []


@pytest.mark.parametrize("about", ["oda@larkfield.example", "larkfield.example"])
def test_a_mail_domain_or_the_company_itself_stands_for_an_employer(crm, about):
    records, _ = found(crm.recall(about=about, aliasExpansion=True))
    assert records == {"Ines Okafor", "Larkfield", "Tomas Reyl", "Oda Brandt"}


def test_free_mail_is_no_company(crm):
    reply = crm.recall(about="pia@gmail.com", aliasExpansion=True)
    assert found(reply)[0] == {"Pia Lund"}
    assert "no company" in reply["warnings"][0]


def test_a_former_employer_is_no_company_though_the_address_remains(api):
    left = works_at("larkfield.example", validFrom="2020-01-01", validTo="2022-01-01")
    api.save(email=INES, name="Ines Okafor", relations=left)
    api.save(email=TOMAS, name="Tomas Reyl")
    assert found(api.recall(about=INES, aliasExpansion=True))[0] == {"Ines Okafor"}
    assert "Ines Okafor" not in found(api.recall(about=TOMAS, aliasExpansion=True))[0]
    assert "Tomas Reyl" in found(api.recall(about=INES, aliasExpansion=True, asOf="2021-01-01"))[0]
