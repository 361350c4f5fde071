"""An invented CRM. Every save has a fixed time and `externalId`, so that sending it again changes nothing."""

from contextlib import suppress

from kith.cli.demo import crm
from kith.client import Client, NotFound, Refused
from kith.client.fields import DocumentSave, Relation, Save
from kith.errors import Unavailable
from kith.schemas.documents import DocumentReply
from kith.schemas.saves import Failure, SaveReply

INES = "ines@larkfield.example"
MAREK = "marek@larkfield.example"
NOOR = "noor@larkfield.example"
PRIYA = "priya@quillon.example"
TOMAS = "tomas@quillon.example"
AUDITOR = "greta@tallis-audit.example"
BEFORE_THE_MOVE = "2024-04-15"

_SYNCED = "2024-01-08"


def _to_company(relation: str, domain: str) -> Relation:
    return {
        "relation_type": relation,
        "to_identity": {"kind": "websiteUrl", "value": domain},
        "to_entity_type": "company",
    }


def _company(name: str, domain: str, industry: str, *relations: Relation) -> Save:
    return {
        "website_url": domain,
        "name": name,
        "properties": {"industry": industry},
        "relations": list(relations),
        "timestamp": _SYNCED,
        "external_id": "demo-company",
    }


def _person(name: str, email: str, title: str, manager: str | None = None, since: str = _SYNCED) -> Save:
    return {
        "email": email,
        "name": name,
        "properties": {"job_title": title} | ({"manager_email": manager} if manager else {}),
        "relations": [_to_company("works_at", email.partition("@")[2])],
        "collection_graph": True,
        "timestamp": since,
        "external_id": "demo-contact",
    }


def _deal(number: int, name: str, domain: str, owner: str, stage: str, amount: int, day: str) -> Save:
    return {
        "type": "deal",
        "custom_key": {"name": "kith_demo", "value": str(number)},
        "name": name,
        "properties": {"stage": stage, "amount": amount},
        "relations": [
            _to_company("deal_with", domain),
            {"relation_type": "owned_by", "to_identity": {"kind": "email", "value": owner}},
        ],
        "timestamp": day,
        "external_id": "demo-deal",
    }


def _note(email: str, day: str, text: str) -> Save:
    return {
        "email": email,
        "content": text,
        "smart_graph": True,
        "timestamp": day,
        "external_id": f"demo-note-{day}",
    }


_COMPANIES = [
    _company("Fernway Software", "fernway.example", "Software"),
    _company("Quillon Analytics", "quillon.example", "Data", _to_company("partners_with", "fernway.example")),
    _company(
        "Larkfield Robotics",
        "larkfield.example",
        "Robotics",
        _to_company("customer_of", "fernway.example"),
        _to_company("uses_vendor", "quillon.example"),
    ),
    _company(
        "Brindle Freight", "brindle.example", "Logistics", _to_company("customer_of", "fernway.example")
    ),
    _company("Saltmarsh Health", "saltmarsh.example", "Healthcare"),
]

_PEOPLE = [
    _person("Dana Whitlock", "dana@fernway.example", "Head of Sales"),
    _person("Emeka Sand", "emeka@fernway.example", "Account Executive", "dana@fernway.example"),
    _person("Helga Brandvold", "helga@larkfield.example", "CEO"),
    _person("Ines Okafor", INES, "CTO", MAREK),
    _person("Jun Takeda", "jun@larkfield.example", "Engineering Manager", INES),
    _person("Noor Haddad", NOOR, "Security Engineer", "jun@larkfield.example"),
    _person("Tomas Reyl", TOMAS, "Solutions Architect"),
    _person("Priya Venn", PRIYA, "Data Engineer"),
    _person("Katherine Orrel", "katherine@brindle.example", "Head of Operations"),
    _person("Oskar Lindqvist", "oskar@brindle.example", "Fleet Analyst", "katherine@brindle.example"),
    _person("Amara Diallo", "amara@saltmarsh.example", "CIO"),
    _person("Felix Arnaud", "felix@saltmarsh.example", "Procurement Lead", "amara@saltmarsh.example"),
    # The same woman, entered a second time.
    _person("Kate Orrel", "k.orrel@brindle.example", "Head of Operations", since="2025-02-11"),
]

_DEALS = [
    _deal(
        1,
        "Larkfield audit module",
        "larkfield.example",
        "emeka@fernway.example",
        "negotiation",
        48_000,
        "2025-03-03",
    ),
    _deal(2, "Brindle renewal", "brindle.example", "dana@fernway.example", "won", 31_500, "2025-01-20"),
    _deal(
        3, "Saltmarsh pilot", "saltmarsh.example", "emeka@fernway.example", "proposal", 12_000, "2025-04-07"
    ),
]

_JOB_CHANGE: Save = {
    "email": PRIYA,
    "properties": {"job_title": "Head of Data"},
    "relations": [_to_company("works_at", "saltmarsh.example")],
    "timestamp": "2025-02-01",
    "external_id": "demo-job-change",
}

TRIAL_NOTE = _note(INES, "2025-03-04", f"Ines is trialling the audit module with Tomas Reyl ({TOMAS}).")

_NOTES = [
    TRIAL_NOTE,
    _note(INES, "2025-03-18", "Ines prefers yearly invoices, and wants the contract signed before June."),
    _note(
        NOOR,
        "2025-03-25",
        f"Noor is blocking the audit module deal until single sign-on works. Their auditor is {AUDITOR}.",
    ),
    _note(
        "katherine@brindle.example",
        "2025-01-20",
        "Katherine renewed for two years. Late exports were her one complaint.",
    ),
    _note(
        "amara@saltmarsh.example",
        "2025-04-07",
        "Amara will only run a pilot if patient data stays in the EU.",
    ),
    _note(
        PRIYA,
        "2025-02-12",
        "Priya liked the audit module in her last job, and offered to introduce us to Amara.",
    ),
    # Disagrees with the title that the CRM states.
    _note(
        "oskar@brindle.example",
        "2025-04-02",
        "Oskar Lindqvist works at Brindle Freight as Head of Procurement.",
    ),
]

# Marek comes in a later round: until then he is only Ines's `manager_email`.
ROUNDS = [
    [*_COMPANIES, *_PEOPLE, *_DEALS],
    [_person("Marek Dunn", MAREK, "COO", "helga@larkfield.example"), _JOB_CHANGE, *_NOTES],
]

DOCUMENTS: list[DocumentSave] = [
    {
        "name": "Larkfield account plan (demo)",
        "type": "plan",
        "value": "# Goal\nClose the audit module by June, at 48,000 a year.\n\n"
        "# Risks\nSecurity will not approve it without single sign-on. Marek Dunn signs anything above 40,000.\n\n"
        f"# Partners\nTomas Reyl ({TOMAS}) runs the trial.",
        "record_ids": ["larkfield.example", INES],
        "extract_entities": True,
        "timestamp": "2025-03-28",
    },
    {
        "name": "Data residency policy (demo)",
        "type": "policy",
        "value": "# Regions\nCustomers choose the EU or the US, and their data never leaves that region.\n\n"
        "# Backups\nBackups stay in the same region and are deleted after 35 days.",
        "record_ids": ["fernway.example", "saltmarsh.example"],
        "timestamp": "2024-11-05",
    },
]


def refs() -> list[str]:
    """One for each record that the demo saves."""
    found = []
    for save in (save for saves in ROUNDS for save in saves):
        key = save.get("custom_key")
        found.append(
            f"deal:{key['name']}:{key['value']}" if key else save.get("email") or save.get("website_url")
        )
    return [ref for ref in dict.fromkeys(found) if ref]


def load(client: Client) -> None:
    """Returns when the background work has ended. Loading again changes nothing."""
    for saves in crm.ROUNDS:
        for reply in client.save_batch(saves, wait=60):
            _wait_for_job(client, reply)
    for document in client.save_documents(crm.DOCUMENTS, wait=60):
        _wait_for_job(client, document)


def remove(client: Client) -> int:
    """Erases the demo's documents and records, and nothing else in the scope. Gives the number of records."""
    names = {document["name"] for document in crm.DOCUMENTS}
    for document in list(client.list_documents()):
        if document.name in names:
            client.erase_document(document.document_id)
    erased = 0
    for ref in crm.refs():
        with suppress(NotFound):
            erased += client.erase_record(ref).records
    return erased


def _wait_for_job(client: Client, reply: SaveReply | DocumentReply | Failure) -> None:
    if isinstance(reply, Failure):
        raise Refused(reply.error)
    job = reply.job
    # A model may be slow, but a job that nothing has picked up in a minute has no worker.
    while job and job.status in ("queued", "running"):
        job = client.get_job(job.job_id, wait=60)
        if job.status == "queued":
            cause = job.waiting or "Is a worker running?"
            raise Unavailable("job_waiting", f"The demo's job {job.job_id} is still queued. {cause}")
    if job and job.status == "failed":
        raise Unavailable("job_failed", f"The demo's job {job.job_id} failed: {job.error}")
