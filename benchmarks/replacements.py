"""Times reads in a scope whose text was replaced 1,000 times against one that has only the last version.

    python -m benchmarks.replacements [--versions 1000]

The two scopes are asked in turn, and each figure is a median. Nothing is vacuumed or analysed by hand.
"""

import argparse
import statistics

from benchmarks.serving import new_org, seconds, serving
from tests.harness.client import ok

INES = "ines@larkfield.example"
TOPICS = ("renewal", "pricing", "delivery")
QUESTION = "What did Ines Okafor agree about the renewal?"
ROUNDS = 60
# The first rounds warm caches and prepare statements.
WARM_UP = 20

READS = {
    "recall": lambda api: api.recall(query=QUESTION),
    "recall of a period": lambda api: api.recall(query="What was agreed about pricing today?"),
    "recall about a record": lambda api: api.recall(query=QUESTION, about=INES),
    "digest of its company": lambda api: api.recall(about=INES, aliasExpansion=True),
    "list of its memories": lambda api: api.read(f"/v1/records/{INES}/memories"),
}


def _sentence(topic, version):
    return f"Ines Okafor agreed the {topic} terms with Marek Dunn in draft {version}."


def _document(version):
    sections = (f"# {topic.title()}\n\n{_sentence(topic, version)}" for topic in TOPICS)
    knows = {"relationType": "knows", "toIdentity": {"kind": "email", "value": "marek@larkfield.example"}}
    return {"name": "plan", "value": "\n\n".join(sections), "recordIds": [INES], "relations": [knows]}


def _save(version):
    text = " ".join(_sentence(topic, version) for topic in TOPICS)
    return {"email": INES, "externalId": "crm", "content": text, "properties": {"draft": version}}


KINDS = {"document": ("/v1/context/save", _document), "save": ("/v1/memory/save", _save)}


def _fill(api, route, make, versions):
    api.save(email="marek@larkfield.example", name="Marek Dunn", content="Marek signs each renewal.")
    properties = {"manager_email": "marek@larkfield.example", "company_domain": "larkfield.example"}
    api.save(email=INES, name="Ines Okafor", properties=properties, collectionGraph=True)
    for version in versions:
        ok(api.post(route, json=make(version)))
    assert api.settle()["failedJobs"] == 0
    found = api.recall(query=QUESTION)
    assert any(f"draft {versions[-1]}." in one["text"] for one in found["memories"] + found["documents"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--versions", type=int, default=1000)
    count = parser.parse_args().versions
    print(f"| Replaced | Read | One version, ms | {count:,} versions, ms | Ratio |\n|---|---|---|---|---|")
    with serving() as kith:
        org = new_org(kith, "replacements")
        for kind, (route, make) in KINDS.items():
            once, often = org.scope(f"{kind}-once"), org.scope(f"{kind}-often")
            _fill(once, route, make, [count])
            _fill(often, route, make, range(1, count + 1))
            for name, read in READS.items():
                pairs = [(seconds(read, once), seconds(read, often)) for _ in range(WARM_UP + ROUNDS)]
                one, many = (1000 * statistics.median(times) for times in zip(*pairs[WARM_UP:], strict=True))
                print(f"| {kind} | {name} | {one:.1f} | {many:.1f} | {many / one:.2f} |", flush=True)


if __name__ == "__main__":
    main()
