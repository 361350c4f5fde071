"""Job titles and employers with no model: python -m benchmarks.extraction_patterns DATA"""

import argparse
import json
from pathlib import Path

from benchmarks.serving import serving
from kith.domain.identity.names import name_key, words
from kith.domain.registry import COMPANY

PROPERTIES = ("job_title", "company_name")


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def is_stated(label, text):
    return f" {' '.join(words(label))} " in f" {' '.join(words(text))} "


def is_same(name, found, label):
    """Case, punctuation and a company's legal form may differ, and nothing else."""
    kind = COMPANY if name == "company_name" else None
    return name_key(found, kind) == name_key(label, kind)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    texts = read_lines(parser.parse_args().data / "sales_text" / "texts.jsonl")
    with serving(KITH_LLM="") as kith:
        found = []
        for sample in texts:
            # Names recur among the texts, so each has a scope of its own.
            api = kith.api.scope(sample["id"])
            reply = api.save(**sample["contact"], content=sample["text"])
            assert reply["job"]["status"] == "done", reply["job"]
            found.append(api.record(reply["recordId"])["properties"])
    for name in PROPERTIES:
        rows = [
            (sample, values.get(name), sample["properties"].get(name, ""))
            for sample, values in zip(texts, found, strict=True)
        ]
        given = [(sample["id"], value, label) for sample, value, label in rows if value]
        wrong = [row for row in given if not is_same(name, *row[1:])]
        stated = [bool(value) for sample, value, label in rows if label and is_stated(label, sample["text"])]
        print(
            f"{name}: right in {len(given) - len(wrong)} of {len(given)} values given, "
            f"of which {sum(not label for *_, label in given)} have no label and count as wrong; "
            f"given for {sum(stated)} of {len(stated)} texts that state it"
        )
        for sample_id, value, label in wrong:
            print(f"  {sample_id}: {value!r}, labelled {label!r}")


if __name__ == "__main__":
    main()
