"""A passage that is cut from a table or a list keeps the words that say what it is."""

import json

import pytest

from tests.exports.test_export import exported, parsed
from tests.harness.client import ok

INES = "ines@larkfield.example"
HEADER = "| Part | Wholesale price |"
TABLE = f"{HEADER}\n|------|------:|\n" + "".join(f"| sku{n} | {n}.50 |\n" for n in range(120))
LIST = "Our terms are short. We never deliver to:\n\n" + "".join(f"- Town sku{n}\n" for n in range(200))
AFTER = "\n" + "The harbour office closes early in winter. " * 60
CASES = [(TABLE, HEADER, "wholesale"), (LIST, "We never deliver to:", "deliver")]


def send(api, kind, text):
    api.save(email=INES, content=text) if kind == "memories" else api.document(name="Terms", value=text)
    api.settle()


def hits(api, kind, query):
    return api.recall(query=query, arms=["keyword"])[kind]


@pytest.mark.parametrize("kind", ["memories", "documents"])
@pytest.mark.parametrize(("text", "lead_in", "word"), CASES, ids=["table", "list"])
def test_a_hit_has_its_lead_in(api, kind, text, lead_in, word):
    send(api, kind, text + AFTER)
    found = hits(api, kind, f"{word} sku77")[0]["text"]
    assert found.startswith(lead_in)
    assert "sku77" in found
    assert "sku0" not in found
    assert any(lead_in not in hit["text"] for hit in hits(api, kind, "harbour"))


@pytest.mark.parametrize(("text", "lead_in", "word"), CASES, ids=["table", "list"])
def test_a_lead_in_goes_only_with_its_own_words(api, text, lead_in, word):
    send(api, "memories", text)

    def erase(part):
        listed = api.pages(f"/v1/records/{INES}/memories")
        first, *_ = (one for one in reversed(listed) if part in one["text"])
        ok(api.delete(f"/v1/memories/{first['memoryId']}"))

    erase("sku50")
    assert hits(api, "memories", "sku110")[0]["text"].startswith(lead_in)
    erase(lead_in)
    assert "sku110" in hits(api, "memories", "sku110")[0]["text"]
    assert word not in json.dumps(parsed(exported(api))).lower()
