import pytest

from tests.harness.client import ok

PEOPLE = "Ines Okafor,Marek Dunn,Oda Brandt,Tomas Reyl,Sam Ito,Lena Voss,Noa Okafor,Priya Nair,Ravi Shah"
TYPES = dict.fromkeys(PEOPLE.split(","), "contact") | {
    "Porto": "place",
    "Leeds": "place",
    "Oslo": "place",
    "Falcon": "project",
    "Postgres": "tool",
    "Spring Renewal": "deal",
}
EDGES = [
    ("Ines Okafor", "works_at", "Alder", {"validFrom": "2015-01-01"}),
    ("Ines Okafor", "works_at", "Cedar", {"validFrom": "2019-01-01"}),
    ("Ines Okafor", "works_at", "Larkfield", {"validFrom": "2023-01-01"}),
    ("Ines Okafor", "reports_to", "Priya Nair", {"validFrom": "2019-01-01"}),
    ("Ines Okafor", "reports_to", "Marek Dunn", {"validFrom": "2023-01-01"}),
    ("Ines Okafor", "partner_of", "Sam Ito"),
    ("Ines Okafor", "parent_of", "Noa Okafor"),
    ("Ines Okafor", "lives_in", "Porto"),
    ("Ines Okafor", "works_on", "Falcon"),
    ("Ines Okafor", "related_to", "Ravi Shah", {"label": "dentist"}),
    ("Lena Voss", "parent_of", "Ines Okafor"),
    ("Lena Voss", "lives_in", "Oslo"),
    ("Marek Dunn", "works_at", "Larkfield"),
    ("Marek Dunn", "reports_to", "Oda Brandt"),
    ("Tomas Reyl", "reports_to", "Marek Dunn"),
    ("Tomas Reyl", "works_at", "Larkfield"),
    ("Oda Brandt", "founded", "Larkfield"),
    ("Sam Ito", "works_at", "Birch"),
    ("Sam Ito", "reports_to", "Ravi Shah"),
    ("Larkfield", "subsidiary_of", "Holm"),
    ("Larkfield", "uses_vendor", "Quillon"),
    ("Larkfield", "uses", "Postgres"),
    ("Larkfield", "located_in", "Leeds"),
    ("Larkfield", "competes_with", "Rowan"),
    ("Larkfield", "customer_of", "Tern"),
    ("Wren", "customer_of", "Larkfield"),
    ("Wren", "uses_vendor", "Larkfield"),
    ("Finch", "subsidiary_of", "Larkfield"),
    ("Finch", "uses_vendor", "Maple"),
    ("Holm", "uses_vendor", "Osier"),
    ("Spring Renewal", "deal_with", "Larkfield"),
    ("Spring Renewal", "owned_by", "Priya Nair"),
]
STAFF = "Ines Okafor,Marek Dunn,Tomas Reyl"


def record(name):
    return {"name": name, "type": TYPES.get(name, "company"), "customKey": {"name": "crm", "value": name}}


def relation(relation_type, end, more=None):
    target = {"kind": "customKey", "name": "crm", "value": end}
    edge = {"relationType": relation_type, "toIdentity": target, "toEntityType": record(end)["type"]}
    return edge | (more or {})


def declare(api, edges):
    api.batch(map(record, sorted({edge[2] for edge in edges})))
    replies = api.batch(record(start) | {"relations": [relation(*rest)]} for start, *rest in edges)["items"]
    assert [reply for reply in replies if not reply.get("edges")] == []


def ends(api, query, **bounds):
    return [path["record"]["name"] for path in api.recall(query=query, **bounds)["graph"]]


@pytest.fixture(scope="module")
def crm(server):
    api = server.org()
    declare(api, EDGES)
    return api


@pytest.mark.parametrize(
    ("query", "answers"),
    [
        ("Who does Ines's manager report to?", "Oda Brandt"),
        ("Who is Ines's manager's manager?", "Oda Brandt"),
        ("Who is the boss of Ines's boss?", "Oda Brandt"),
        ("Who is the manager of Ines's partner?", "Ravi Shah"),
        ("Who manages Marek?", "Oda Brandt"),
        ("Who is Marek managed by?", "Oda Brandt"),
        ("Who supervises Marek?", "Oda Brandt"),
        ("Who are Marek's direct reports?", "Ines Okafor,Tomas Reyl"),
        ("Who reports to Oda's direct reports?", "Ines Okafor,Tomas Reyl"),
        ("Who has the same manager as Ines?", "Tomas Reyl"),
        ("who works at larkfield", STAFF),
        ("Who are Larkfield's employees?", STAFF),
        ("Who is Ines's employer?", "Larkfield"),
        ("Which company does Ines work for?", "Larkfield"),
        ("Where does Ines work?", "Larkfield"),
        ("Where does Ines's husband work?", "Birch"),
        ("Where does the partner of Ines work?", "Birch"),
        ("Where does Ines's mother live?", "Oslo"),
        ("Where does Ines's mum live?", "Oslo"),
        ("Who is Ines's daughter?", "Noa Okafor"),
        ("Who is Ines's dentist?", "Ravi Shah"),
        ("Which vendors does Larkfield use?", "Quillon"),
        ("Who supplies Larkfield?", "Quillon"),
        ("Who uses Larkfield as a vendor?", "Wren"),
        ("Which vendors do subsidiaries of Larkfield use?", "Maple"),
        ("Which vendors does Larkfield's parent company use?", "Osier"),
        ("Which vendors does Ines's employer use?", "Quillon"),
        ("Which vendors does the company of Ines's manager use?", "Quillon"),
        ("What is the parent company of Larkfield?", "Holm"),
        ("Who founded the company where Ines works?", "Oda Brandt"),
        ("Where is Ines's employer based?", "Leeds"),
        ("Who are Larkfield's clients?", "Wren"),
        ("Who are the rivals of Tomas's employer?", "Rowan"),
        ("What software does Larkfield use?", "Postgres"),
        ("Who owns the deal with Larkfield?", "Priya Nair"),
        ("Which deals does Priya own?", "Spring Renewal"),
        ("What is Ines working on?", "Falcon"),
        ("Who does Ines work with?", "Marek Dunn,Tomas Reyl"),
        ("Who are Ines's colleagues?", "Marek Dunn,Tomas Reyl"),
        ("Who buys from Larkfield?", "Wren"),
        ("Who owns Larkfield?", "Holm"),
        ("Larkfield vendors", "Quillon"),
        ("people at Larkfield", STAFF + ",Oda Brandt"),
        ("Who is on Marek's team?", "Ines Okafor,Tomas Reyl"),
        ("Who are the people that Ines's manager manages?", "Tomas Reyl"),
        ("Which companies use Quillon as a vendor?", "Larkfield"),
        ("How is the project Ines works on going?", "Falcon"),
        ("Where does Ines work before lunch?", "Larkfield"),
        ("Where did Ines work before?", "Cedar"),
        ("Where did Ines work before Larkfield?", "Cedar"),
        ("Where did Ines use to work?", "Cedar"),
        ("Who was Ines's previous manager?", "Priya Nair"),
        ("Who used to work at Alder?", "Ines Okafor"),
    ],
)
def test_the_first_paths_end_on_the_answers(crm, query, answers):
    expected = set(answers.split(","))
    assert set(ends(crm, query)[: len(expected)]) == expected


def test_time_bounds_the_paths(crm):
    assert ends(crm, "Where does Ines work?", asOf="2020-01-01")[0] == "Cedar"
    assert ends(crm, "Where did Ines work before?", asOf="2020-01-01")[0] == "Alder"
    assert "Larkfield" not in ends(crm, "Where did Ines work before?", asOf="2020-01-01", hops=1)
    assert not {"Alder", "Cedar"} & set(ends(crm, "Where does Ines work?", limit=100))
    assert ends(crm, "Where does Ines work?", knownAt="2020-01-01") == []


def test_hops_and_types_bound_the_paths(crm):
    assert "Oda Brandt" not in ends(crm, "Who does Ines's manager report to?", hops=1)
    assert set(ends(crm, "Where does Ines's mother work?", types=["place"])) <= {"Porto", "Oslo", "Leeds"}
    assert ends(crm, "Where does Ines's mother live?", types=["place"])[0] == "Oslo"


def test_about_follows_only_edges_that_the_records_own_text_states(api):
    declare(api, [("Ines Okafor", "partner_of", "Sam Ito"), ("Sam Ito", "lives_in", "Oslo")])
    api.save(**record("Birch"))
    job = relation("works_at", "Birch")
    sam = {"fromIdentity": {"kind": "customKey", "name": "crm", "value": "Sam Ito", "type": "contact"}}
    api.document(name="Call", value="Sam is at Birch.", recordIds=["Ines Okafor"], relations=[job | sam])
    assert ends(api, "Where does her partner work?", about="Ines Okafor")[0] == "Birch"
    assert "Oslo" not in ends(api, "Where does her partner live?", about="Ines Okafor")


def test_my_means_the_one_person_who_speaks(api):
    declare(api, [edge for edge in EDGES if edge[1] in ("partner_of", "works_at")])
    api.save(**record("Ines Okafor"), content="I had a long day.", role="user")
    api.save(**record("Sam Ito"), content="Where does my partner work? My partner asked.", role="assistant")
    assert ends(api, "Where does my partner work?")[0] == "Birch"
    assert ends(api, "Where do I work?")[0] == "Larkfield"


def test_a_record_at_the_end_of_a_path_lifts_its_text(api):
    api.batch(
        {"name": f"Plan {n}", "type": "project", "content": "The project status is green."} for n in range(3)
    )
    api.save(**record("Falcon"), content="The project status is red.")
    declare(api, [("Ines Okafor", "works_on", "Falcon")])
    reply = api.recall(query="What is the status of Ines's project?")
    assert reply["graph"][0]["record"]["name"] == "Falcon"
    assert reply["memories"][0]["text"] == "The project status is red."


def test_a_crowded_relation_hides_no_other(api):
    declare(api, [(f"Firm {n}", "customer_of", "Larkfield") for n in range(300)])
    declare(api, [("Oda Brandt", "founded", "Larkfield")])
    assert ends(api, "Who started Larkfield?")[0] == "Oda Brandt"
    assert len(ends(api, "Who are Larkfield's customers?", limit=200)) == 200


def test_an_orgs_own_types_are_followed_by_meaning(api):
    for name, description, inverse in [
        ("treated_by", "The physician who treats an animal.", "treats"),
        ("kept_at", "The stable in which an animal is kept.", "houses"),
    ]:
        ok(api.put(f"/v1/relation-types/{name}", json={"description": description, "inverse": inverse}))
    declare(
        api,
        [
            ("Comet", "kept_at", "Hilltop"),
            ("Comet", "treated_by", "Vance"),
            ("Dancer", "kept_at", "Hilltop"),
            ("Dancer", "treated_by", "Ulm"),
        ],
    )
    assert ends(api, "Who is Comet's doctor?")[0] == "Vance"
    assert ends(api, "Who treats the animals that share a stable with Comet?")[0] == "Ulm"


@pytest.mark.parametrize(
    "query", ["'s", "Ines's", "my", "Ines's " * 1400, "which " * 50 + "Ines", "of Ines by"]
)
def test_odd_questions_are_answered(crm, query):
    assert isinstance(ends(crm, query), list)


def test_where_prefers_a_place_among_equal_paths(api):
    declare(api, [("Ines Okafor", "related_to", end) for end in ("Birch", "Porto", "Sam Ito")])
    assert ends(api, "Where is Ines Okafor?")[0] == "Porto"
