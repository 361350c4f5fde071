"""Schemathesis, with valid and invalid requests, finds no 500 and no reply outside the OpenAPI document.

By default it makes a few seeded cases for each operation. With KITH_TEST_FUZZ_SECONDS it takes a new seed, adds
every boundary value and chains of calls, and goes on for that long.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from kith.exports.file_format import MEDIA_TYPE
from tests.api.furnishing import INES, furnish

SECONDS = os.environ.get("KITH_TEST_FUZZ_SECONDS")
SHORT = ["--phases=examples,fuzzing", "--max-examples=4", "--seed=1"]
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
HOOKS = f"""import uuid
import schemathesis

schemathesis.serializer.alias("{MEDIA_TYPE}", "application/octet-stream")

@schemathesis.hook
def before_call(context, case, kwargs):
    # Generated keys repeat, and a reused key is refused before its request is looked at.
    if (key := case.headers.get("Idempotency-Key")) and isinstance(key, str) and len(key) < 200:
        case.headers["Idempotency-Key"] = uuid.uuid4().hex + key
"""
REFS = ("path.ref", "query.record", "body.from", "body.to", "body.into", "body.about", "body.records[*]")
# The kind of id under each path.
IDS = {
    "context": "document",
    "edges": "edge",
    "imports": "import",
    "jobs": "job",
    "memories": "memory",
    "records": "merged record",
    "saves": "save",
}


def configuration(names):
    """Random strings name nothing, so requests get the furnished scope, and often its names."""
    # With the scope's name, one request would delete all that the others are to reach.
    refs = [INES, *(ref for kind, ref in names.refs.items() if kind != "scope"), names.ids["record"]]
    words = [*refs, *names.ids.values(), *names.registry.values(), "contact", "works_at", "job_title", "name"]
    dictionaries = {
        "words": words,
        "refs": refs,
        "emails": [INES, names.refs["email"]],
    }
    dictionaries |= {folder: [names.ids[kind]] for folder, kind in IDS.items()}

    def mostly(parameter, dictionary):
        return f'parameters."{parameter}" = {{ dictionary = "{dictionary}", probability = 0.9 }}'

    lines = [
        'hooks = "hooks.py"',
        "cache.enabled = false",
        *(f"dictionaries.{name}.values = {json.dumps(values)}" for name, values in dictionaries.items()),
        'generation.dictionaries.string = { dictionary = "words", probability = 0.2 }',
        'parameters."query.wait" = 0',
        'parameters."header.Kith-Scope" = "default"',
        mostly("body.email", "emails"),
        *(mostly(parameter, "refs") for parameter in REFS),
    ]
    for folder in IDS:
        lines += ["[[operations]]", f'include-path-regex = "^/v1/{folder}/.id."', mostly("path.id", folder)]
    return "\n".join(lines)


def test_no_request_gets_a_500_or_a_reply_outside_the_schema(server, api, tmp_path, caplog):
    (tmp_path / "schemathesis.toml").write_text(configuration(furnish(server, api)))
    (tmp_path / "hooks.py").write_text(HOOKS)
    caplog.set_level("INFO", "kith.api.observability")
    done = subprocess.run(
        [
            Path(sys.executable).with_name("schemathesis"),
            *("run", f"{server.url}/openapi.json", f"--header=Authorization: Bearer {api.key}"),
            *("--mode=all", f"--checks={','.join(CHECKS)}", "--suppress-health-check=all", "--no-shrink"),
            *("--generation-database=none", "--generation-with-security-parameters=false", "--no-color"),
            *("--request-timeout=60", "--report=json", "--report-json-path=report.json"),
            *([f"--max-time={SECONDS}", "--max-examples=25"] if SECONDS else SHORT),
        ],
        cwd=tmp_path,
        env=os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"},
        capture_output=True,
        text=True,
    )
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    operations = json.loads((tmp_path / "report.json").read_text())["operations"]
    assert operations["tested"] == operations["total"]
    answers = [record.fields for record in caplog.records if record.msg == "Answered."]
    served = {(answer["method"], answer["route"]) for answer in answers if answer["status"] == 200}
    print(len(served), "operations answered 200.", Counter(answer["status"] for answer in answers))
    # Requests that were all refused at the door would pass every check.
    assert len(served) > operations["total"] * 2 / 3
