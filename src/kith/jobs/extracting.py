"""The rules and model steps: read texts with no connection held, then store what they say and run the rules."""

from collections.abc import Sequence

from kith.browse.jobs import BUILT_IN
from kith.db import queue
from kith.db.engine import snapshot
from kith.db.sql import Row, fetch_one
from kith.extract import builtin, model
from kith.jobs import earlier, resolving, storing, texts
from kith.jobs.asking import Asker
from kith.jobs.texts import Text
from kith.ledger import contradictions
from kith.ledger.book import open_existing
from kith.providers.protocols import ModelError
from kith.runtime import Runtime
from kith.save.work import RULES

_ORG = "SELECT o.id, o.registry_version FROM scopes s JOIN orgs o ON o.id = s.org_id WHERE s.id = :scope"


def run(rt: Runtime, steps: Sequence[Row]) -> None:
    read = _read(rt, [step for step in steps if set(step.work) - {RULES}])
    plain = [one.text for one in read.values() if one.extractor == BUILT_IN]
    revised = list(earlier.revised(rt, steps[0].scope_id, plain))
    with rt.engine.begin() as conn:
        book = open_existing(conn, rt.registries, steps[0].scope_id)
        # An erasure deletes the steps of its sources, so holding a step also means that its source lives.
        held = queue.hold(conn, steps)
        mine = [step for step in steps if step.job_id in held]
        if not book or not mine:
            return
        results, more = storing.store(book, mine, read)
        contradictions.add(book, revised)
        queue.add_again(conn, book.scope_id, more)
        queue.finish(conn, mine, results)
    # The next step of a lane has been waiting for this one.
    rt.wake([name for name, wanted in (("embed", more), ("model", steps[0].queue == "model")) if wanted])


def _read(rt: Runtime, steps: Sequence[Row]) -> dict[str, storing.Read]:
    if not steps:
        return {}
    with snapshot(rt.engine) as conn:
        org = fetch_one(conn, _ORG, scope=steps[0].scope_id)
        if org is None:
            return {}
        found = texts.load(conn, rt.registries.get(conn, org.id, org.registry_version), steps)
    return {step.job_id: _extract(rt, step, text) for step in steps if (text := found.get(step.job_id))}


def _extract(rt: Runtime, step: Row, text: Text) -> storing.Read:
    if step.queue != "model":
        return storing.prepare(text, builtin.extract(text.reading), BUILT_IN)
    if rt.model is None:
        raise ModelError("This worker has no language model. Give it the API's KITH_LLM.", retryable=False)
    with rt.engine.begin() as conn:
        queue.note(conn, step, {"extractor": rt.model.name})
    ask = Asker(rt, rt.model, step)
    text = earlier.with_known(rt, step.scope_id, text)
    extraction = resolving.resolved(rt, step.scope_id, text, model.extract(text.reading, ask), ask)
    return storing.prepare(text, extraction, rt.model.name)
