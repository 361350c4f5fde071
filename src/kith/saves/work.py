"""Plans the background work that a save or a document still needs, and queues it as a job."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from kith.db.sql import as_json, fetch
from kith.domain.ids import new_id
from kith.domain.registry import Registry
from kith.errors import Invalid
from kith.ledger.sources import SourceKind, SourceVersion
from kith.ledger.writer import Ledger
from kith.queue import jobs, leases
from kith.queue.steps import NewStep
from kith.schemas.jobs import Job

# The switch that runs the org's rules.
RULES = "collection_graph"

_RAN_RULES = """
    SELECT probe.* FROM json_to_recordset(CAST(:probes AS json)) AS probe(record text, property text) WHERE EXISTS (
        SELECT FROM assertions a WHERE scope_id = :scope AND subject_id = probe.record AND predicate = probe.property
            AND (SELECT :rules = ANY(switches) FROM sources WHERE scope_id = :scope AND id = a.source_id) OFFSET 0)
"""
_UNFINISHED_JOBS = """
    SELECT source_id, job_id FROM (
        SELECT source_id, job_id, status FROM job_steps
        WHERE scope_id = :scope AND source_id = ANY(CAST(:ids AS bigint[])) OFFSET 0) steps
    WHERE status <> 'done' ORDER BY job_id
"""


def switches_on(registry: Registry, *, has_model: bool, **given: bool | None) -> set[str]:
    """The switches that are on, by the request or else by the org's defaults."""
    on = {
        name
        for name, value in given.items()
        if (getattr(registry.settings.defaults, name) if value is None else value)
    }
    if "entity_graph" in on and not has_model:
        raise Invalid(
            "model_not_configured", "entityGraph needs a language model. Set KITH_LLM on the server."
        )
    return on


class RuleHistory:
    """Knows on which properties of which records the org's rules have run.

    An edge that a rule drew from a property must follow that property, even if a later save does not ask for rules.
    """

    def __init__(self, ledger: Ledger, properties: Iterable[tuple[str, str]]) -> None:
        """`properties` are the pairs of a record's id and a property's name to look up."""
        self._rules = ledger.registry.rules_by_property()
        self._ran: set[tuple[str, str]] = set()
        probes = [
            {"record": record_id, "property": name} for record_id, name in properties if name in self._rules
        ]
        if probes:
            rows = fetch(ledger.conn, _RAN_RULES, scope=ledger.scope_id, probes=as_json(probes), rules=RULES)
            self._ran = {(row.record, row.property) for row in rows}

    def update(self, record_id: str, names: Iterable[str], switches: set[str]) -> None:
        """Turns the rules on if they have run on one of these properties before, or notes that they run now."""
        properties = {(record_id, name) for name in names if name in self._rules}
        if properties & self._ran:
            switches.add(RULES)
        elif RULES in switches:
            self._ran |= properties


@dataclass(kw_only=True)
class JobPlan:
    kind: SourceKind
    source: SourceVersion
    # The version that holds the text, which may be an earlier one.
    text: SourceVersion | None
    # False where the source is a repeat of a stored one.
    new: bool
    record_id: str | None = None
    # The work of each queue's step: switches, or for `embed` the ids of records.
    steps: dict[str, set[str]] = field(default_factory=dict)

    def add_steps(
        self, ledger: Ledger, switches: set[str], properties: Collection[str], *, has_model: bool
    ) -> None:
        """Leaves out the work that was already requested for the same source."""
        source, text = self.source, self.text
        if text and (fresh := switches - {RULES, *text.switches}):
            self.steps["model" if has_model else "rules"] = fresh
        if RULES in switches:
            has_rule = any(rule.property in properties for rule in ledger.registry.rules.values())
            extracted = text and "extract" in text.switches
            if (has_rule and _rules_due(ledger, source)) or (text and extracted and _rules_due(ledger, text)):
                self.steps.setdefault("rules", set()).add(RULES)
            ledger.sources.add_switches(source, [RULES], rules_run=True)
        if text:
            ledger.sources.add_switches(text, switches, rules_run=RULES in switches)
        if self.new and text is source:
            self.steps["embed"] = set()


def _rules_due(ledger: Ledger, source: SourceVersion) -> bool:
    return RULES not in source.switches or source.registry_version != ledger.registry_version


def enqueue(ledger: Ledger, plans: Sequence[JobPlan]) -> list[Job | None]:
    """Gives each plan's job. A repeat gets the job that is still open for its source, if any."""
    queued: list[Job | None] = []
    by_source: dict[int, Job] = {}
    for plan in plans:
        if plan.steps:
            by_source[plan.source.id] = _enqueue(ledger, plan)
        queued.append(by_source.get(plan.source.id))
    repeats = [plan.source.id for plan, job in zip(plans, queued, strict=True) if not job and not plan.new]
    earlier = _open_jobs(ledger, repeats)
    return [job or earlier.get(plan.source.id) for plan, job in zip(plans, queued, strict=True)]


def _enqueue(ledger: Ledger, plan: JobPlan) -> Job:
    job_id, text_id = new_id("job"), plan.text.id if plan.text else None
    for queue, work in plan.steps.items():
        lane = plan.record_id if queue == "model" else None
        ledger.enqueue(
            NewStep(
                job_id=job_id,
                queue=queue,
                source_id=plan.source.id,
                text_source_id=text_id,
                work=work,
                lane=lane,
                due_at=ledger.now,
            )
        )
    empty: dict[str, object] = {"status": "queued", "wrote": {}, "dropped": [], "usage": {}}
    return Job.model_validate(
        {**empty, "job_id": job_id, f"{plan.kind}_id": plan.source.public_id, "created_at": ledger.now}
    )


def _open_jobs(ledger: Ledger, source_ids: list[int]) -> dict[int, Job]:
    """Sending a save again also retries its failed job."""
    rows = fetch(ledger.conn, _UNFINISHED_JOBS, scope=ledger.scope_id, ids=source_ids) if source_ids else ()
    if not rows:
        return {}
    job_ids = {row.job_id for row in rows}
    ledger.wake(leases.retry(ledger.conn, ledger.scope_id, job_ids))
    found = jobs.load(ledger.conn, ledger.scope_id, job_ids)
    return {row.source_id: found[row.job_id] for row in rows}
