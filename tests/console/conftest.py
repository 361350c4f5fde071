"""Real Chromium on a real server. Every test also fails on a script error, an alert or a request elsewhere."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.driving import Console

# Read on import, before the shared fixtures clear Kith's variables.
_GIVEN = os.environ.get("KITH_TEST_CHROMIUM")
_NAMES = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_UNWANTED_FEATURES = (
    # Each new window would load the address bar's own pages, which costs more than most tests.
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton",
    "PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
    # This list replaces Playwright's, which turns these off for steady input and no background requests.
    "PaintHolding,AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades",
    "AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch",
)

expect.set_options(timeout=15_000)


@pytest.fixture(scope="session")
def browser():
    program = _GIVEN or next(filter(None, map(shutil.which, _NAMES)), None)
    if not program:
        pytest.fail("Install Chromium, or set KITH_TEST_CHROMIUM to its path.")
    with sync_playwright() as playwright:
        flags = [*_FLAGS, f"--disable-features={','.join(_UNWANTED_FEATURES)}"]
        yield playwright.chromium.launch(executable_path=program, args=flags)


@pytest.fixture
def open_console(browser):
    opened = []

    def start(server):
        opened.append(Console(browser.new_context(viewport={"width": 1280, "height": 900}), server.url))
        return opened[-1]

    yield start
    for console in opened:
        console.page.context.close()
        assert console.faults == []


@pytest.fixture
def console(open_console, server):
    return open_console(server)


@pytest.fixture
def crm(api):
    """A few records, with a job change, a stub, a conflict and a duplicate."""

    def job(company):
        target = {"kind": "websiteUrl", "value": f"{company}.example"}
        return [{"relationType": "works_at", "toIdentity": target, "toEntityType": "company"}]

    ines = {"email": "ines@larkfield.example", "name": "Ines Okafor"}
    now = {"job_title": "CTO", "manager_email": "marek@larkfield.example"}
    api.batch(
        [
            {"websiteUrl": "larkfield.example", "name": "Larkfield Robotics"},
            {"websiteUrl": "alder.example", "name": "Alder Freight"},
            ines
            | {"properties": {"job_title": "Engineer"}, "relations": job("alder"), "timestamp": "2020-01-01"},
            ines
            | {
                "properties": now,
                "relations": job("larkfield"),
                "collectionGraph": True,
                "timestamp": "2024-02-01",
            },
            ines | {"content": "Ines is trialling the audit module."},
            ines | {"content": "Job title: CEO"},
            {"email": "katherine@alder.example", "name": "Katherine Orrel", "relations": job("alder")},
            {"email": "k.orrel@alder.example", "name": "Kate Orrel", "relations": job("alder")},
        ]
    )
    api.document(name="Audit plan", value="The audit module ships in June.", recordIds=[ines["email"]])
    api.settle()
    return api
