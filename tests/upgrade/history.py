"""Invented data of every kind, as a release is given it over HTTP."""

from tests.harness.client import eventually, ok
from tests.harness.shapes import email, named, now, relation, site, works_at
from tests.standins.bedrock import edge

INES = "ines@larkfield.example"
MAREK = "marek@larkfield.example"
LUKASZ = "lukasz@wrobel.example"
PAT = "pat@mail.example"
ERASED = "gone@mail.example"
TWIN = "i.okafor@mail.example"

SYNC = {
    "customKey": {"name": "crm", "value": "C-17"},
    "externalId": "crm-17",
    "name": "Søren Østergaard",
    "content": "Søren restores wooden kayaks in Tromsø.",
    "properties": {"job_title": "Buyer", "seats": 12, "tier": "Gold"},
    "relations": [works_at("Brightmoor"), relation("uses_vendor", site("quillon.example"))],
    "collectionGraph": True,
}
PLAN = {
    "name": "Renewal plan",
    "type": "plan",
    "value": "# Renewal\nLarkfield renews in June, after the audit.\n## Risks\nInvoice INV-2041 is disputed.",
    "tags": ["renewal"],
    "recordIds": [INES],
    "relations": [relation("advises", site("quillon.example"))],
}
_HEADERS = "Contact ID,Name,Email,Job Title,Company,Manager Email,Joined\n"
PEOPLE = f"""{_HEADERS}1,Noor Haddad,noor@brightmoor.example,Head of Buying,Brightmoor,,2022-03-25
2,Bjørn Małecki,bjorn@brightmoor.example,Analyst,Brightmoor,noor@brightmoor.example,2023-01-09
3,Edda Vik,not an address,Clerk,Brightmoor,,2024-06-30
"""


def send_file(api, text, wait=30, **params):
    files = {"file": ("rows.csv", text.encode())}
    response = api.post("/v1/imports", params={"type": "contact", "wait": wait} | params, files=files)
    assert response.is_success, response.text
    return response.json()


def fill(api, model):
    """Fills the first org. Gives a time in the middle of its history."""
    _registry(api)
    _people(api)
    middle = now(api)
    for part in (_changes, _versions, _conversation, _documents, _duplicates, _erasures):
        part(api)
    _channels(api, model)
    send_file(api.scope("crm"), PEOPLE.replace("Head of Buying", "Buyer"))
    send_file(api.scope("crm"), PEOPLE)
    api.scope("user:42/a").save(email=INES, content="In this scope she collects stamps.")
    api.scope("dropped").save(name="Nobody Left", content="This scope is deleted.")
    ok(api.delete("/v1/scopes/dropped"))
    return middle


def fill_other(api):
    """The second org has the default registry, no model's work, and keys that the first org has too."""
    api.save(email=INES, name="Ines Moreau", content="Ines Moreau tunes harpsichords.")
    api.save(email=INES, properties={"company_name": "Alder Freight"}, collectionGraph=True)
    api.save(email=INES, content="Write to ola@quillon.example about the tender.", smartGraph=True)
    api.save(email=PAT, content="Pat drinks black coffee.", timestamp="2024-01-01")
    api.save(email=PAT, content="Pat no longer drinks black coffee.", timestamp="2024-02-01")


def _registry(api):
    mentors = {"description": "guides the career of", "inverse": "is mentored by", "singleValued": True}
    ok(api.put("/v1/relation-types/mentors", json=mentors | {"examples": ["Ada mentors Bo."]}))
    ok(api.put("/v1/properties/contact/seats", json={"valueType": "number"}))
    ok(api.put("/v1/properties/contact/tier", json={"valueType": "options", "options": ["Gold", "Tin"]}))
    school = {"recordType": "contact", "property": "school", "relationType": "studied_at"}
    ok(
        api.put(
            "/v1/rules/contact_school", json=school | {"toEntityType": "company", "toIdentityKind": "name"}
        )
    )
    ok(api.delete("/v1/rules/contact_referrer_email"))
    ok(api.delete("/v1/relation-types/sibling_of"))
    ok(api.delete("/v1/properties/company/annual_revenue"))
    settings = {"phoneRegion": "GB", "monthlyTokenBudget": 5_000_000, "defaults": {"collectionGraph": True}}
    ok(api.patch("/v1/settings", json=settings))


def _people(api):
    api.save(websiteUrl="https://www.larkfield.example", name="Larkfield Robotics Ltd", aliases=["LFR"])
    api.save(
        email=INES,
        name="Ines Okafor",
        phone="020 7946 0018",
        linkedinUrl="https://www.linkedin.com/in/ines-okafor-example",
        content='Ines keeps bees with Łukasz Wróbel.\nShe wrote "ça va \\ 蜂蜜" 🐝\u2028at 100%.',
        properties={"job_title": "CTO", "share": 0.1, "likes": ["honey", "null"], "vip": True},
        relations=[works_at("Larkfield Robotics"), relation("mentors", named("Pia Voss", "contact"))],
        timestamp="2021-03-01T09:00:00+02:00",
        tags=["a,b", 'c"d'],
    )
    api.save(
        recordId="own-id-7",
        email=LUKASZ,
        name="Łukasz Wróbel",
        content="Łukasz repairs trams in Łódź.",
        properties={"school": "Politechnika Łódzka", "city": "Łódź", "manager_email": MAREK},
        relations=[
            relation("friend_of", email(INES), label="since school", confidence=0.8),
            relation("uses_vendor", site("quillon.example")),
            relation("uses_vendor", named("Großmann & Søn", "company")),
        ],
        timestamp="2022-02-02",
    )
    api.save(name="İpek Đurić-O’Neil", aliases=["Æsa"], properties={"notes": {"nested": [1, None]}})
    deal = {"amount": "1,200", "close_date": "2025-06-30", "company_domain": "larkfield.example"}
    api.save(type="deal", name="Audit module", properties=deal, timestamp="2023-01-01")


def _changes(api):
    api.save(email=MAREK, name="Marek Dunn", relations=[works_at("LFR")], timestamp="2020-01-01")
    api.save(email=INES, relations=[works_at("Brightmoor")], properties={"vip": None}, timestamp="2023-05-01")
    api.save(email=INES, properties={"city": "Porto"}, validFrom="2021-06-01", validTo="2022-08-31")
    api.save(email=INES, properties={"city": "Atlantis"}, validFrom="2999-01-01")
    api.save(recordId="own-id-7", email="l.wrobel@tram.example", removeIdentities=[email(LUKASZ)])
    vendors = api.edges(record="own-id-7", relationType="uses_vendor")
    ok(api.post(f"/v1/edges/{vendors[0]['edgeId']}/end", json={"at": "2024-03-31"}))
    (mentoring,) = api.edges(relationType="mentors")
    ok(api.delete(f"/v1/edges/{mentoring['edgeId']}"))


def _versions(api):
    first = {"content": "Søren builds canoes.", "properties": {"job_title": "Intern", "city": "Bodø"}}
    api.save(**SYNC | first, timestamp="2023-01-01")
    for _ in range(3):
        api.save(**SYNC)
    late = api.save(**SYNC | {"properties": {"job_title": "Student"}}, timestamp="2022-01-01")
    assert late["warnings"]
    for _ in range(2):
        api.save(email=MAREK, content="Marek is allergic to shellfish.")


def _conversation(api):
    turns = [
        ("Marek Dunn", "user", "Which trail should I walk on Sunday?"),
        ("Guide", "assistant", "Take the ridge path to the old lighthouse."),
    ]
    api.batch(
        {"email": MAREK, "speaker": speaker, "role": role, "content": text}
        | {"conversationId": "walk", "timestamp": f"2024-05-04T10:0{minute}:00Z"}
        for minute, (speaker, role, text) in enumerate(turns)
    )


def _documents(api):
    earlier = {"value": "# Renewal\nLarkfield renews in May.", "relations": [relation("knows", email(MAREK))]}
    api.document(**PLAN | earlier)
    api.document(**PLAN)
    memo = {"name": "Memo", "value": "The vault code is xylophone.", "recordIds": [MAREK]}
    reply = ok(api.post("/v1/context/save/batch", params={"wait": 30}, json={"items": [memo]}))
    ok(api.delete(f"/v1/context/{reply['items'][0]['documentId']}"))


def _duplicates(api):
    twin = api.save(email=TWIN, name="I. Okafor", content="Her hives stand on the roof.")
    ok(api.post(f"/v1/records/{twin['recordId']}/merge", json={"into": INES}))
    other = api.save(email="m.dunn@mail.example", name="Mark Dunn")["recordId"]
    ok(api.post(f"/v1/records/{other}/merge", json={"into": MAREK}))
    ok(api.post(f"/v1/records/{other}/unmerge"))
    firms = ["Alder Freight Ltd", "Alder Freight GmbH", "Birchwood Labs", "Birchwod Labs"]
    api.batch({"type": "company", "name": name} for name in firms)
    ok(api.post("/v1/duplicates/dismiss", json={"records": firms[:2]}))
    # A stub is merged into the record that turns out to hold its key.
    api.save(email=MAREK, relations=[relation("knows", email("ola@quillon.example"))])
    api.save(customKey={"name": "crm", "value": "C-18"}, name="Ola Brandt")
    api.save(customKey={"name": "crm", "value": "C-18"}, email="ola@quillon.example")


def _erasures(api):
    api.save(email=PAT, name="Pat Lindqvist", content="Pat's locker word is quokka.")
    (memory,) = api.pages(f"/v1/records/{PAT}/memories")
    ok(api.delete(f"/v1/memories/{memory['memoryId']}"))
    save = api.save(email=PAT, content="Pat owes a narwhal.", relations=[works_at("Narwhal Loans")])
    ok(api.delete(f"/v1/saves/{save['saveId']}"))
    api.save(email=ERASED, content="Zanzibar is the password.", relations=[relation("knows", email(PAT))])
    ok(api.delete(f"/v1/records/{ERASED}"))


def _channels(api, model):
    monthly = "Wants monthly invoices"
    model.says([monthly])
    api.save(email=PAT, content=monthly, timestamp="2024-01-01")
    model.says([{"text": "Wants yearly invoices", "contradicts": [monthly]}])
    api.save(email=PAT, content="Wants yearly invoices", timestamp="2024-02-01")
    # Both claims disagree with what was stated.
    model.says(
        [("Marek Dunn is a pilot.", "Marek is a pilot")],
        {"job_title": "pilot"},
        [edge("works_at", "quillon.example"), edge("admires", "quillon.example")],
    )
    api.save(email=MAREK, properties={"job_title": "CEO"}, timestamp="2020-01-02")
    api.save(email=MAREK, content="Marek is a pilot and works at quillon.example.", smartGraph=True)
    model.says(
        [],
        edges=[edge("works_on", to_name="Skylark", to_type="project")],
        parties=[{"name": "Skylark", "type": "project", "description": "Skylark is a weather balloon."}],
    )
    api.save(email=PAT, content="Pat works on Skylark. Skylark is a weather balloon.", entityGraph=True)
    model.says([], edges=[edge("reports_to", MAREK, start=PAT)])
    api.document(name="Org chart", value=f"{PAT} reports to {MAREK}.", extractEntities=True)
    model.says([])


def send_with_keys(api):
    """Writes with an Idempotency-Key. Gives each request, to be sent again."""
    save = {
        "email": "ada@alder.example",
        "properties": {"job_title": "Chemist"},
        "content": "Ada grows figs.",
    }
    requests = [
        ("/v1/memory/save", save),
        ("/v1/memory/save/batch", {"items": [{"email": "a.ash@alder.example"}, {"email": "no address"}]}),
        ("/v1/context/save", {"name": "Note", "value": "Figs ripen in August."}),
        ("/v1/records/a.ash@alder.example/merge", {"into": "ada@alder.example"}),
        ("/v1/memory/save", {"email": ERASED, "content": "Erased after its reply was kept."}),
    ]
    sent = [
        {"method": "POST", "url": url, "json": body, "headers": {"Idempotency-Key": f"key-{number}"}}
        for number, (url, body) in enumerate(requests)
    ]
    for request in sent:
        ok(api.request(**request))
    api.settle()
    ok(api.delete(f"/v1/records/{ERASED}"))
    return sent


def fail_job(api, model):
    model.fails()
    job = api.save(email="vic@elm.example", content="I report to failed@elm.example", smartGraph=True)["job"]
    assert job["status"] == "failed"
    model.says([])


def fail_import(api):
    """For a database that refuses the rows."""
    assert send_file(api, "Email,Shoe Size\nxan@elm.example,41\n")["status"] == "failed"


def erase_named_record(api):
    """Leaves a text that names an erased record, and that smartGraph has yet to read."""
    api.save(email=ERASED, name="Gil Gone")
    api.save(email="uma@elm.example", content=f"I report to {ERASED}")
    ok(api.delete(f"/v1/records/{ERASED}"))


def start_work(api, model):
    """Leaves a job in the hands of a worker that is about to be stopped."""
    model.hangs()
    calls = len(model.calls)
    save = {"email": "wil@elm.example", "content": "I report to running@elm.example", "smartGraph": True}
    ok(api.post("/v1/memory/save", json=save))
    eventually(lambda: len(model.calls) > calls)


def queue_work(api):
    """For a server that has no workers."""
    saves = [
        {"email": "yan@elm.example", "content": "I report to queued@elm.example", "smartGraph": True},
        {"email": "zoe@elm.example", "content": "Zoe breeds alpacas.", "properties": {"company_name": "Elm"}},
    ]
    ok(api.post("/v1/memory/save/batch", json={"items": saves}))
    assert ok(api.post("/v1/backfills", json={"channels": ["smartGraph"], "type": "contact"}))["jobs"]
    send_file(api, f"{_HEADERS}9,Tove Ask,tove@elm.example,Baker,Elm,,2020-02-20\n", wait=0)
