"""The examples in the README and the manual run, and the manual's links lead somewhere.

A page's `sh` and `python` blocks run in order, in an empty folder, on a new org. A `text` block straight after
one is its output. A block whose fence says `no-run` starts a server or needs an account.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```$)?", re.M | re.S)
_SHELL = 'set -euo pipefail; curl() { command curl --silent --show-error --fail-with-body "$@"; }\n'


def steady(text):
    """Without what differs from run to run."""
    return re.sub(r"\b(mem|rec|edge|save|doc)_[0-9a-f…]+|\d{4}-\d\d-\d\d", "_", text).split()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if _BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_a_pages_examples_run(page, server, api, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    settings = {
        "URL": server.url,
        "API_KEY": api.key,
        "DATA_DIR": tmp_path,
        "DATABASE_URL": server.settings.database_url,
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"KITH_{name}", str(value))
    namespace = {"__name__": "__main__"}
    for language, code, output in _BLOCK.findall(page.read_text()):
        capfd.readouterr()
        if language == "python":
            exec(code, namespace)
        else:
            done = subprocess.run(["bash", "-c", _SHELL + code], stdin=subprocess.DEVNULL, timeout=120)
            assert done.returncode == 0, (code, capfd.readouterr())
        if output:
            assert steady(capfd.readouterr().out) == steady(output)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_pages_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
