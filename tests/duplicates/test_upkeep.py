"""The kept suggestions follow every change, and say so when they are behind."""

import random
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import combinations

import pytest

from kith.config import Settings
from kith.db.engine import snapshot
from kith.db.sql import fetch
from kith.duplicates import blocking, comparison, pairs, profiles, scoring
from kith.index import blocks
from kith.local import disk
from kith.orgs.keys import create_key
from kith.worker import upkeep
from kith.worker.runner import run_once
from tests.harness.client import eventually, ok
from tests.harness.server import run_server
from tests.harness.shapes import named, records, relation, site, works_at

COMPANIES = [
    *("Larkfield Ltd", "Larkfield GmbH", "Larkfield Robotics", "Larkfeild Robotics", "Larkfield Air"),
    *("Quillon Harbour Bank", "QHB", "Robotics", "Alder Robotics", "Birch Robotics", "Cedar Robotics"),
]
PEOPLE = [
    *("Bob Aubyn", "Robert Aubyn", "R. Aubyn", "Aubyn Robert", "Robert", "Robert Aubin"),
    *("Ines Aubyn", "Oda Aubyn", "Ines Aubin"),
]


@pytest.fixture(scope="module")
def server(databases, embedder, tmp_path_factory):
    """It has no worker, so that each test says who compares, and when."""
    with databases.migrated() as url:
        settings = Settings(database_url=url, data_dir=tmp_path_factory.mktemp("data"))
        with run_server(settings, embedder, workers=False) as server:
            yield server


def save(api, **body):
    return ok(api.post("/v1/memory/save", json=body))


def add_pair(api, name):
    return [save(api, type="company", name=f"{name} {form}")["recordId"] for form in ("Ltd", "GmbH")]


def listed(api):
    page = api.read("/v1/duplicates")
    return [[record["recordId"] for record in item["records"]] for item in page["items"]], page["isComplete"]


def scope_of(server, api):
    with snapshot(server.runtime.engine) as conn:
        sql = "SELECT s.id FROM scopes s JOIN orgs o ON o.id = org_id WHERE o.name = :name"
        return fetch(conn, sql, name=api.org_name)[0].id


def kept(api):
    return [
        (*(record["recordId"] for record in item["records"]), item["score"], item["reason"])
        for item in api.pages("/v1/duplicates", minScore=0)
    ]


def from_scratch(server, api):
    """Compares every record with every other, and reads nothing that was kept."""
    scope_id, ids = scope_of(server, api), [record["recordId"] for record in records(api)]
    with snapshot(server.runtime.engine) as conn:
        current, apart = profiles.read(conn, scope_id, ids)[0], pairs.apart(conn, scope_id, ids)
    found = []
    for record_type in {profile.type for profile in current}:
        of_type = sorted(profile for profile in current if profile.type == record_type)
        contexts = defaultdict(set)
        for word, beside in (context for profile in of_type for context in blocking.word_contexts(profile)):
            contexts[word] |= {beside} - {""}
        common = frozenset(word for word, others in contexts.items() if len(others) >= 4)
        found += [
            scoring.compare(one, other, common, many_companies=len(of_type) > blocks.FEW_COMPANIES)
            for one, other in combinations(of_type, 2)
            if (one.id, other.id) not in apart
        ]
    return sorted(scoring.suggested(list(filter(None, found))), key=pairs.rank)


def test_a_large_backlog_is_reported_and_is_left_to_the_worker(server, api, monkeypatch):
    monkeypatch.setattr(comparison, "BATCH", 2)
    dismissed, merged, erased, left = found = [
        add_pair(api, name) for name in ("Larkfield", "Quillon", "Vantrel", "Osmund")
    ]
    assert listed(api) == (found, True)

    monkeypatch.setattr(comparison, "READER_LIMIT", 3)
    monkeypatch.setattr(comparison, "FEW_CHANGES", 3)
    ok(api.post("/v1/duplicates/dismiss", json={"records": dismissed}))
    ok(api.post(f"/v1/records/{merged[0]}/merge", json={"into": merged[1]}))
    ok(api.delete(f"/v1/records/{erased[0]}"))
    new = add_pair(api, "Birchway")
    while run_once(server.runtime, "embed"):
        pass
    assert (listed(api), api.read("/v1/status")["pendingJobs"]) == (([left], False), 1)

    upkeep.find_duplicates(server.runtime)
    assert (listed(api), api.read("/v1/status")["pendingJobs"]) == (([left, new], True), 0)
    assert scope_of(server, api) not in [scope.id for scope in comparison.due_scopes(server.runtime.engine)]


def test_a_reader_does_not_wait_long_for_a_batch_and_nobody_else_waits(server, api, monkeypatch):
    monkeypatch.setattr(comparison, "LOCK_TIMEOUT", "10ms")
    old, other_org = add_pair(api, "Larkfield"), server.org()
    assert listed(api) == ([old], True)
    with server.runtime.engine.begin() as conn:
        blocks.lock(conn, scope_of(server, api))
        new, theirs = add_pair(api, "Quillon"), add_pair(other_org, "Quillon")
        assert (listed(api), listed(other_org)) == (([old], False), ([theirs], True))
        upkeep.find_duplicates(server.runtime)
        assert [scope.id for scope in comparison.due_scopes(server.runtime.engine)] == [scope_of(server, api)]
    assert listed(api) == ([old, new], True)


def test_on_a_full_disk_a_read_key_catches_up_on_a_few_changes_only(server, api, monkeypatch):
    reader = server.client(create_key(server.runtime.engine, api.org_name, "read"))
    pair = add_pair(api, "Larkfield")
    monkeypatch.setattr(disk, "missing_megabytes", lambda settings: 1)
    monkeypatch.setattr(comparison, "FEW_CHANGES", 1)
    upkeep.find_duplicates(server.runtime)
    assert listed(reader) == ([], False)
    monkeypatch.setattr(comparison, "FEW_CHANGES", 2)
    assert listed(reader) == ([pair], True)


def test_a_job_that_ends_by_its_date_changes_the_pairs(api):
    end = (datetime.now(UTC) + timedelta(seconds=1)).isoformat()
    ids = [
        save(api, type="contact", name="Ines Moreau", relations=[job])["recordId"]
        for job in (works_at("Alder", validTo=end), works_at("Birch"))
    ]
    # On a slow machine the date may pass before the first read.
    assert listed(api) == ([], True) or datetime.now(UTC).isoformat() > end
    assert eventually(lambda: listed(api)[0]) == [ids]


@pytest.mark.parametrize("erased", ["record", "save"])
def test_an_erased_name_leaves_the_profiles_of_others_at_once(server, api, erased):
    company = save(api, type="company", websiteUrl="q.example")["recordId"]
    naming = save(api, recordId=company, name="Zembla Works")["saveId"]
    job = relation("works_at", site("q.example"))
    save(
        api,
        name="Oda Berg",
        email="o@gmail.com",
        relations=[job, relation("reports_to", named("Ines Moreau"))],
    )

    def holders():
        sql = """SELECT record_id FROM profiles WHERE scope_id = :scope AND profile ~* 'zembla'
            UNION SELECT record_id FROM block_entries WHERE scope_id = :scope AND position ~ 'zembla'"""
        with snapshot(server.runtime.engine) as conn:
            return len(fetch(conn, sql, scope=scope_of(server, api)))

    assert (listed(api), holders()) == (([], True), 3)
    ok(api.delete(f"/v1/records/{company}" if erased == "record" else f"/v1/saves/{naming}"))
    assert holders() == 0
    assert (listed(api), holders()) == (([], True), 0)


class Changes:
    """Random changes of every kind. The API may refuse some, as when a name fits two records."""

    def __init__(self, server, api, seed):
        self.rt, self.api, self.rng = server.runtime, api, random.Random(seed)
        self.saves, self.merged, self.dismissed, self.imports = [], [], [], []

    def make_one(self):
        kinds = [
            *(self.company, self.person) * 4,
            *(self.rename, self.move, self.archive, self.merge, self.unmerge, self.dismiss, self.reopen),
            *(self.erase_save, self.erase_record, self.reject_edge, self.load, self.undo),
        ]
        # There may be nothing yet to choose from.
        with suppress(IndexError):
            reply = self.rng.choice(kinds)()
            assert reply.status_code < 500, reply.text
        while run_once(self.rt, "import") or run_once(self.rt, "rules"):
            pass

    def save(self, **body):
        reply = self.api.post("/v1/memory/save", json=body)
        self.saves += [reply.json()["saveId"]] if reply.is_success else []
        return reply

    def any_id(self, **filters):
        return self.rng.choice(records(self.api, **filters))["recordId"]

    def any_pair(self):
        return list(self.rng.choice(kept(self.api))[:2])

    def company(self):
        domain = self.rng.choice([{}, {}, {}, {"websiteUrl": "larkfield.example"}])
        return self.save(type="company", name=self.rng.choice(COMPANIES), **domain)

    def person(self):
        pick = self.rng.choice
        address = f"p{self.rng.randrange(12)}@{pick(['larkfield.example', 'gmail.com'])}"
        edges = [[], [works_at(pick(COMPANIES))], [relation("reports_to", named(pick(PEOPLE)))]]
        keys = pick([{"email": address}, {"email": address}, {}, {"phone": "+14155550142"}])
        return self.save(type="contact", name=pick(PEOPLE), relations=pick(edges), **keys)

    def rename(self):
        return self.save(recordId=self.any_id(type="company"), name=self.rng.choice(COMPANIES))

    def move(self):
        properties = {"company_name": self.rng.choice(COMPANIES)}
        return self.save(recordId=self.any_id(type="contact"), properties=properties)

    def archive(self):
        return self.save(recordId=self.any_id(), isArchived=True)

    def merge(self):
        one, other = self.any_pair()
        self.merged.append(one)
        return self.api.post(f"/v1/records/{one}/merge", json={"into": other})

    def unmerge(self):
        return self.api.post(f"/v1/records/{self.merged.pop()}/unmerge")

    def dismiss(self):
        self.dismissed.append(self.any_pair())
        return self.api.post("/v1/duplicates/dismiss", json={"records": self.dismissed[-1]})

    def reopen(self):
        return self.api.post("/v1/duplicates/reopen", json={"records": self.dismissed.pop()})

    def erase_save(self):
        return self.api.delete(f"/v1/saves/{self.rng.choice(self.saves)}")

    def erase_record(self):
        return self.api.delete(f"/v1/records/{self.any_id()}")

    def reject_edge(self):
        return self.api.delete(f"/v1/edges/{self.rng.choice(self.api.edges())['edgeId']}")

    def load(self):
        pick = self.rng.choice
        rows = [f"{pick(PEOPLE)},i{self.rng.randrange(99)}@gmail.com,{pick(COMPANIES)}" for _ in range(3)]
        reply = self.api.post(
            "/v1/imports", files={"file": "\n".join(["Name,Email,Company", *rows]).encode()}
        )
        self.imports.append(reply.json()["importId"])
        return reply

    def undo(self):
        return self.api.delete(f"/v1/imports/{self.imports.pop()}")


def test_after_any_changes_the_kept_pairs_are_those_found_from_scratch(server, api, monkeypatch):
    monkeypatch.setattr("kith.api.routes.files._UNDO_SECONDS", 0)
    monkeypatch.setattr(blocks, "FEW_COMPANIES", 5)
    monkeypatch.setattr(comparison, "BATCH", 4)
    changes, seen = Changes(server, api, seed=1), set()
    save(api, type="company", name="Larkfield Ltd")
    for _ in range(20):
        for _ in range(3):
            changes.make_one()
        found = kept(api)
        assert found == from_scratch(server, api)
        seen.update(found)
    assert len(seen) > 5
    copy = api.scope("copy")
    ok(copy.post("/v1/restore", content=api.get("/v1/export", params={"scope": "default"}).content))
    assert kept(copy) == found
