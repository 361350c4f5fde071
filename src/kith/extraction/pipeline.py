"""The rules and model steps: read texts with no connection held, then store what they say and run the rules."""

from collections.abc import Sequence

from kith.db.engine import snapshot
from kith.db.sql import fetch_one
from kith.extraction import model, name_resolution, storage, superseding, texts
from kith.extraction.model_calls import Asker
from kith.extraction.patterns import builtin
from kith.extraction.texts import SourceText
from kith.ledger import contradictions
from kith.ledger.transaction import open_existing
from kith.providers.protocols import ModelError
from kith.queue import leases
from kith.queue.jobs import BUILT_IN
from kith.queue.steps import Step
from kith.runtime import Runtime
from kith.saves.work import RULES

_ORG = "SELECT o.id, o.registry_version FROM scopes s JOIN orgs o ON o.id = s.org_id WHERE s.id = :scope"


def run(rt: Runtime, steps: Sequence[Step]) -> None:
    read = _read(rt, [step for step in steps if set(step.work) - {RULES}])
    plain = [one.text for one in read.values() if one.extractor == BUILT_IN]
    revised = list(superseding.revised(rt, steps[0].scope_id, plain))
    with rt.engine.begin() as conn:
        tx = open_existing(conn, rt.registries, steps[0].scope_id)
        # An erasure deletes the steps of its sources, so holding a step also means that its source lives.
        held = leases.hold(conn, steps)
        mine = [step for step in steps if step.job_id in held]
        if not tx or not mine:
            return
        results, more = storage.store(tx, mine, read)
        contradictions.add(tx, revised)
        leases.add_again(conn, tx.scope_id, more)
        leases.finish(conn, mine, results)
    # The next step of a lane has been waiting for this one.
    rt.wake([name for name, wanted in (("embed", more), ("model", steps[0].queue == "model")) if wanted])


def _read(rt: Runtime, steps: Sequence[Step]) -> dict[str, storage.Read]:
    if not steps:
        return {}
    with snapshot(rt.engine) as conn:
        org = fetch_one(conn, _ORG, scope=steps[0].scope_id)
        if org is None:
            return {}
        found = texts.load(conn, rt.registries.get(conn, org.id, org.registry_version), steps)
    return {step.job_id: _extract(rt, step, text) for step in steps if (text := found.get(step.job_id))}


def _extract(rt: Runtime, step: Step, text: SourceText) -> storage.Read:
    if step.queue != "model":
        return storage.prepare(text, builtin.extract(text.reading), BUILT_IN)
    if rt.model is None:
        raise ModelError("This worker has no language model. Give it the API's KITH_LLM.", retryable=False)
    with rt.engine.begin() as conn:
        leases.note(conn, step, {"extractor": rt.model.name})
    ask = Asker(rt, rt.model, step)
    text = superseding.with_known(rt, step.scope_id, text)
    extraction = name_resolution.resolved(rt, step.scope_id, text, model.extract(text.reading, ask), ask)
    return storage.prepare(text, extraction, rt.model.name)
