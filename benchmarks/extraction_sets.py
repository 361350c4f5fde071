"""What the extraction benchmark saves from each data set, and how what comes out is scored.

A triple is a source's name, a relation and a target's name. A property is the triple ("", name, value).
"""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.extraction_patterns import read_lines
from kith.domain.identity.names import words
from tests.harness.client import ok

SEED = 0


@dataclass(frozen=True)
class Case:
    scope: str
    path: str
    body: dict
    # Each label is the set of triples that would find it.
    labels: list[set[tuple[str, str, str]]]
    # Whether a triple's relation is one that was labelled here.
    is_scored: Callable[[str], bool]


def is_like(found, label):
    """One holds all the words of the other: "Bank of Alder" and "the Bank of Alder Ltd"."""
    one, other = set(words(str(found))), set(words(str(label)))
    return one == other or bool(one and other and (one <= other or other <= one))


def fits(triple, label):
    return any(
        triple[1] == relation and is_like(triple[0], source) and is_like(triple[2], target)
        for source, relation, target in label
    )


# KnowledgeNet's relations as the registry's, and whether they read backwards. The first is the one scored.
_RELATIONS = {
    "EMPLOYEE_OR_MEMBER_OF": (("works_at", "member_of"), False),
    "CEO": (("ceo_of",), True),
    "FOUNDED_BY": (("founded",), True),
    "SUBSIDIARY_OF": (("subsidiary_of",), False),
    "SPOUSE": (("partner_of",), False),
}
_NO_NAMES = set(
    "i me my we us our you your he him his she her they them their it its who whom whose which where that".split()  # noqa: SIM905
)


def _keep_only(api, relation_types):
    for rule in api.read("/v1/rules", limit=1000)["items"]:
        ok(api.delete(f"/v1/rules/{rule['name']}"))
    for entry in api.read("/v1/relation-types", limit=1000)["items"]:
        if entry["name"] not in relation_types:
            ok(api.delete(f"/v1/relation-types/{entry['name']}"))


def knowledgenet(api, data, size):
    """Each sentence is a document, which takes one call. Facts that have a pronoun for an end are left out."""
    ceo_of = {
        "description": "A person is the chief executive (CEO) of a company.",
        "fromTypes": ["contact"],
        "toTypes": ["company"],
    }
    ok(api.put("/v1/relation-types/ceo_of", json=ceo_of))
    _keep_only(api, {"related_to", *(name for names, _ in _RELATIONS.values() for name in names)})
    sentences = read_lines(data / "knowledgenet" / "sentences.jsonl")
    for number, sentence in enumerate(random.Random(SEED).sample(sentences, size)):
        labels = []
        for fact in sentence["facts"]:
            names, backwards = _RELATIONS[fact["relation"]]
            ends = [(fact["subject"], fact["object"])[:: -1 if backwards else 1]]
            ends += [ends[0][::-1]] if fact["relation"] == "SPOUSE" else []
            label = {(source, name, target) for name in names for source, target in ends}
            is_new = not any(fits(triple, other) for triple in label for other in labels)
            if is_new and not {end.lower() for end in ends[0]} & _NO_NAMES:
                labels.append(label)
        judged = {*(fact["relation"] for fact in sentence["facts"]), *sentence["negative_for"]}
        scored = {name for relation in judged for name in _RELATIONS[relation][0]}
        body = {"name": "sentence", "value": sentence["text"], "entityGraph": True}
        yield Case(f"s{number}", "/v1/context/save", body, labels, scored.__contains__)


_USER = "Priya"
# Model-labelled, by the turn's place in the file: who works where, who is whose partner, and who lives where.
_MEMLAB = {
    0: [(_USER, "works_at", "Northwind")],
    4: [(_USER, "partner_of", "Sam"), ("Sam", "works_at", "St. Aubyn's")],
    9: [(_USER, "lives_in", "Bristol")],
    14: [(_USER, "works_at", "Northwind"), (_USER, "works_at", "Calico")],
    18: [(_USER, "works_at", "Northwind"), (_USER, "works_at", "Calico")],
}


def memlab(_api, data, size):
    """One save a turn, on one record. An ending counts as the edge that it ends."""
    scored = {relation for triples in _MEMLAB.values() for _, relation, _ in triples}
    for number, turn in enumerate(read_lines(data / "memlab" / "corpus.jsonl")[:size]):
        body = {
            "customKey": {"name": "user", "value": "1"},
            "name": _USER,
            "speaker": _USER if turn["role"] == "user" else None,
            "role": turn["role"],
            "conversationId": str(turn["session"]),
            "timestamp": turn["ts"],
            "content": turn["text"],
            "entityGraph": True,
        }
        labels = [
            {triple, triple[::-1]} if triple[1] == "partner_of" else {triple}
            for triple in _MEMLAB.get(number, ())
        ]
        yield Case("memlab", "/v1/memory/save", body, labels, scored.__contains__)


def sales_text(api, data, size, kinds=None):
    """Each text on its contact, with the set's schema. Properties that are free prose are not scored."""
    schema = json.loads((data / "sales_text" / "schema.json").read_text())
    scored = {"job_title", "company_name"}
    for entry in schema:
        kind = "list" if entry["type"] == "array" else entry["type"]
        options = entry["options"].split(", ") if entry["options"] else []
        body = {"valueType": kind, "options": options, "description": entry["description"]}
        ok(api.put(f"/v1/properties/contact/{entry['systemName']}", json=body))
        scored |= set() if kind in ("text", "list") else {entry["systemName"]}
    texts = read_lines(data / "sales_text" / "texts.jsonl")
    texts = [sample for sample in texts if not kinds or sample["kind"] in kinds]
    for sample in random.Random(SEED).sample(texts, min(size, len(texts))):
        labels = [{("", name, value)} for name, value in sample["properties"].items() if name in scored]
        body = sample["contact"] | {"content": sample["text"]}
        yield Case(sample["id"], "/v1/memory/save", body, labels, scored.__contains__)
