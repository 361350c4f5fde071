"""Kith with default settings: one org a conversation."""

from contextlib import contextmanager

from benchmarks.peers.system import Answer, System, timed_post
from benchmarks.serving import new_org, serving
from tests.harness.client import ok

_BATCH = 100


@contextmanager
def running():
    with serving() as kith:
        orgs = {}

        def load(conversation):
            org = orgs[conversation.name] = new_org(kith, conversation.name)
            for start in range(0, len(conversation.turns), _BATCH):
                saved = org.batch(turn.save() for turn in conversation.turns[start : start + _BATCH])
                assert not any(item.get("error") for item in saved["items"]), saved
            org.settle(600)

        def ask(conversation, text):
            response, seconds = timed_post(orgs[conversation.name], "/v1/recall", {"query": text})
            return Answer([memory["externalId"] for memory in ok(response)["memories"]], seconds)

        yield System("Kith", kith.server.popen.pid, load, ask)
