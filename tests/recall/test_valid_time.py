"""Which values a record is found by, as dates pass and at other times."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.harness.client import eventually, ok
from tests.harness.shapes import now

INES = "ines@larkfield.example"


def soon(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def found(api, query, arm="keyword", **when):
    reply = api.recall(query=query, arms=[arm], sources=["records"], minRelevance=0, **when)
    return [record["name"] for record in reply["records"]]


def titled(api, title, **more):
    return api.save(email=INES, name="Ines Okafor", properties={"job_title": title}, **more)


def follows_the_dates(api):
    titled(api, "Glazier", timestamp="2020-01-01")
    titled(api, "Surveyor", validFrom=soon(3), validTo=soon(6))
    assert (found(api, "glazier"), found(api, "surveyor")) == (["Ines Okafor"], [])
    assert api.read("/v1/status")["pendingJobs"] == 0
    eventually(lambda: found(api, "surveyor"))
    assert found(api, "glazier") == []
    eventually(lambda: not found(api, "surveyor"))
    assert api.settle()["failedJobs"] == 0


def test_a_record_is_described_again_when_a_value_starts_and_when_it_ends(api):
    follows_the_dates(api)


def test_a_celery_worker_does_the_same(start_compose):
    follows_the_dates(start_compose().api)


def test_a_record_with_only_a_coming_value_is_found_by_it_also_after_a_merge(api):
    titled(api, "Surveyor", validFrom=soon(2))
    twin = api.save(email="t@mail.example", properties={"city": "Tromsø"}, validFrom=soon(2))["recordId"]
    api.save(email="tomas@quillon.example", name="Tomas Reyl")
    ok(api.post(f"/v1/records/{twin}/merge", json={"into": "tomas@quillon.example"}))
    assert eventually(lambda: found(api, "surveyor")) == ["Ines Okafor"]
    assert eventually(lambda: found(api, "Tromsø")) == ["Tomas Reyl"]


@pytest.mark.parametrize("passes_first", [False, True])
def test_a_restored_record_follows_its_dates(server, api, passes_first):
    titled(api, "Glazier", timestamp="2020-01-01")
    titled(api, "Surveyor", validFrom=soon(2))
    file = api.get("/v1/export").content
    if passes_first:
        eventually(lambda: found(api, "surveyor"))
    copy = server.org()
    ok(copy.post("/v1/restore", content=file))
    eventually(lambda: found(copy, "surveyor"))
    assert (found(copy, "glazier"), found(copy, "glazier", asOf="2021-01-01")) == ([], ["Ines Okafor"])


def test_another_time_has_the_values_that_held_then(api):
    api.save(
        email="tomas@quillon.example",
        name="Tomas Reyl",
        properties={"job_title": "Glazier"},
        timestamp="2022-01-01",
    )
    titled(api, "Glazier", timestamp="2020-01-01")
    before = now(api)
    titled(api, "Surveyor", timestamp="2023-01-01")
    titled(api, "Architect", validFrom="2999-01-01")

    def by_title(**when):
        return [sorted(found(api, title, **when)) for title in ("glazier", "surveyor", "architect")]

    ines, tomas = ["Ines Okafor"], ["Tomas Reyl"]
    assert by_title(asOf="2019-01-01") == [[], [], []]
    assert by_title(asOf="2021-01-01") == [ines, [], []]
    assert by_title(asOf="2022-06-01") == by_title(knownAt=before) == [ines + tomas, [], []]
    assert by_title() == by_title(asOf="2024-01-01") == [tomas, ines, []]
    assert by_title(asOf="3000-01-01") == [tomas, [], ines]
    assert found(api, "okafor", asOf="2021-01-01") == ines
    assert found(api, "measures land", "vector", asOf="2024-01-01") == ines + tomas
    assert found(api, "measures land", "vector", asOf="2022-06-01") == tomas


def test_an_erased_value_finds_nothing_at_any_time(api):
    titled(api, "Glazier", timestamp="2020-01-01")
    erased = titled(api, "Surveyor", timestamp="2021-01-01")
    titled(api, "Architect", timestamp="2022-01-01")
    ok(api.delete(f"/v1/saves/{erased['saveId']}"))
    api.settle()
    assert found(api, "surveyor", asOf="2021-06-01") == []
    assert found(api, "glazier", asOf="2021-06-01") == ["Ines Okafor"]
