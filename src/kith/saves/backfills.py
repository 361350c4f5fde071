"""Stages the jobs that run channels over what a scope already holds."""

import re
from collections.abc import Sequence

from sqlalchemy import Connection

from kith.db import paging
from kith.db.engine import snapshot
from kith.db.idempotency import Replayed
from kith.db.sql import Row, fetch
from kith.domain.registry import Registry
from kith.domain.roles import is_machine
from kith.errors import Invalid
from kith.ledger.assertion_rows import held_by
from kith.ledger.sources import VERSION_COLUMNS, SourceVersion
from kith.ledger.writer import Ledger, write
from kith.queue import leases
from kith.runtime import NO_SCOPE, Caller, Runtime
from kith.saves import work
from kith.saves.work import RULES, switches_on
from kith.schemas.backfills import Backfill, BackfillChannel, BackfillReply

# The sources that one transaction reads, and the transactions that one request runs.
_CHUNK = 250
_CHUNKS = 40

_SWITCHES: dict[BackfillChannel, str] = {
    "extraction": "extract",
    "collectionGraph": RULES,
    "smartGraph": "smart_graph",
    "entityGraph": "entity_graph",
}

# Only one version of a save holds its text, and the step that reads it may belong to a later one.
_SOURCES = f"""
    SELECT {VERSION_COLUMNS}, kind, record_id, role, {{chosen}} AS chosen,
        CASE WHEN withdrawn_at IS NULL THEN (
            SELECT max(span_end) FROM memories WHERE scope_id = :scope AND source_id = s.id) END AS characters,
        EXISTS (SELECT FROM memories WHERE scope_id = :scope AND source_id = s.id AND kind = 'fact' OFFSET 0)
            AS has_facts,
        ARRAY(SELECT predicate FROM ({held_by("s")}) held WHERE NOT is_edge) AS properties,
        CASE WHEN content IS NOT NULL AND withdrawn_at IS NULL THEN (
            SELECT json_agg(step) FROM sources v, LATERAL (
                SELECT job_id, queue, status, work, text_source_id FROM job_steps
                WHERE scope_id = :scope AND source_id = v.id OFFSET 0) step
            WHERE v.scope_id = :scope AND v.public_id = s.public_id
                AND step.text_source_id = s.id AND step.status <> 'done') END AS open_steps
    FROM sources s WHERE scope_id = :scope AND id > :after ORDER BY id LIMIT :limit
"""
_OF_TYPE = """EXISTS (
    SELECT FROM (SELECT s.record_id AS id UNION ALL
        SELECT record_id FROM links WHERE scope_id = :scope AND source_id = s.id AND channel = 'declared') about
    WHERE (SELECT type FROM records WHERE scope_id = :scope AND id = about.id) = :type)"""


def start(rt: Runtime, caller: Caller, backfill: Backfill) -> tuple[BackfillReply, list[str]]:
    """Also gives the ids of the jobs that it queued."""
    registry = rt.registries.fresh(rt.engine, caller.org_id, caller.registry_version)
    switches_on(registry, has_model=rt.model is not None, entity_graph="entityGraph" in backfill.channels)
    run, after = _BackfillRun(rt, caller, backfill, registry), paging.after(backfill.cursor) or "0"
    if not re.fullmatch(paging.NUMBER, after):
        raise Invalid("invalid_cursor", "The cursor is not one that a backfill gave out.")
    for part in range(_CHUNKS):
        run.chunk(part, after)
        if run.reply.next_cursor is None:
            break
        after = paging.after(run.reply.next_cursor)
    return run.reply, run.job_ids


class _BackfillRun:
    def __init__(self, rt: Runtime, caller: Caller, backfill: Backfill, registry: Registry) -> None:
        self._rt, self._caller, self._backfill = rt, caller, backfill
        self._wanted = {_SWITCHES[channel] for channel in backfill.channels}
        self._rule_properties = registry.rules_by_property().keys()
        self._text_queue = "model" if rt.model else "rules"
        self.job_ids: list[str] = []
        self.reply = BackfillReply(
            jobs=0, channels=dict.fromkeys(backfill.channels, 0), characters=0, retried=0, next_cursor=None
        )

    def chunk(self, part: int, after: str) -> None:
        if self._backfill.dry_run or self._caller.scope_id == NO_SCOPE:
            with snapshot(self._rt.engine) as conn:
                self._plan(self._read(conn, after))
            return
        try:
            with write(self._rt, self._caller, part=part) as ledger:
                if ledger.scope_id != self._caller.scope_id:
                    # The scope has been deleted meanwhile, and must not be made again.
                    ledger.discard()
                self._enqueue(ledger, self._read(ledger.conn, after))
                ledger.reply(self.reply)
        except Replayed as replayed:
            self.reply = BackfillReply.model_validate(replayed.reply)

    def _read(self, conn: Connection, after: str) -> list[Row]:
        """The filters only mark rows, so that a chunk is bounded however few pass."""
        backfill, chosen = self._backfill, ["kind <> 'correction'"]
        chosen += ["observed_at >= :since"] if backfill.since else []
        chosen += [_OF_TYPE] if backfill.type else []
        rows = fetch(
            conn,
            _SOURCES.format(chosen=f"({' AND '.join(chosen)})"),
            scope=self._caller.scope_id,
            after=int(after),
            limit=_CHUNK + 1,
            since=backfill.since,
            type=backfill.type,
        )
        rows, self.reply.next_cursor = paging.cut(rows, _CHUNK, lambda row: str(row.id))
        return [row for row in rows if row.chosen]

    def _plan(self, rows: Sequence[Row]) -> tuple[list[work.JobPlan], set[str]]:
        """The work for each source, and the failed jobs to run again."""
        plans, failed, reply = [], set[str](), self.reply
        for row in rows:
            text_work = self._text_work(row)
            for step in row.open_steps or ():
                if step["queue"] != self._text_queue or text_work.isdisjoint(step["work"]):
                    continue
                if step["status"] == "failed":
                    failed.add(step["job_id"])
                covered = set(step["work"])
                if step["status"] == "running":
                    # It may have read the registry before that changed, so the other channels run again.
                    covered &= {"extract"}
                text_work -= covered
            source = SourceVersion.of(row)
            plan = work.JobPlan(
                kind=row.kind,
                source=source,
                text=source if text_work else None,
                new=False,
                record_id=row.record_id,
            )
            if text_work:
                plan.steps[self._text_queue] = text_work
                reply.characters += row.characters
            if self._rules_due(row):
                plan.steps.setdefault("rules", set()).add(RULES)
            plans.append(plan)
            reply.jobs += bool(plan.steps)
            for channel in reply.channels:
                reply.channels[channel] += any(_SWITCHES[channel] in what for what in plan.steps.values())
        reply.retried += len(failed)
        return plans, failed

    def _text_work(self, row: Row) -> set[str]:
        """A save without the switch `extract` asked only to be stored.

        The role is checked too, because an earlier release gave that switch to a machine's text.
        """
        if (
            not row.characters
            or is_machine(row.role)
            or (row.kind == "save" and "extract" not in row.switches)
        ):
            return set()
        return self._wanted - {RULES} - ({"extract"} if row.has_facts or row.kind != "save" else set())

    def _rules_due(self, row: Row) -> bool:
        done = RULES in row.switches and row.registry_version >= self._caller.registry_version
        return RULES in self._wanted and not done and not self._rule_properties.isdisjoint(row.properties)

    def _enqueue(self, ledger: Ledger, rows: Sequence[Row]) -> None:
        plans, failed = self._plan(rows)
        for plan in plans:
            switches = set(plan.source.switches).union(*plan.steps.values())
            # The switch also makes the rules follow an extraction that is still to come.
            rules = RULES in self._wanted and plan.kind == "save" and bool(switches & {"extract", RULES})
            ledger.sources.add_switches(
                plan.source, switches | {RULES} if rules else switches, rules_run=rules
            )
        jobs = work.enqueue(ledger, [plan for plan in plans if plan.steps])
        ledger.wake(leases.retry(ledger.conn, ledger.scope_id, failed) if failed else ())
        self.job_ids += [*failed, *(job.job_id for job in jobs if job)]
