"""The state of the queues as Prometheus gauges. It is read from Postgres, so it covers every worker."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from kith.db.sql import fetch
from kith.queue.steps import IS_OPEN, QUEUES

# By column of the query below.
_GAUGES = {
    "pending": ("kith_job_steps_pending", "Steps that are queued or running."),
    "retrying": ("kith_job_steps_retrying", "Pending steps that have failed at least once."),
    "failed": ("kith_job_steps_failed", "Steps that have failed for good and were not retried."),
    "age": ("kith_queue_age_seconds", "How long the oldest step that is due has waited for a worker."),
}
_BY_QUEUE = f"""
    SELECT queue, count(*) FILTER (WHERE status <> 'failed') AS pending,
        count(*) FILTER (WHERE status <> 'failed' AND failures > 0) AS retrying,
        count(*) FILTER (WHERE status = 'failed') AS failed,
        extract(epoch FROM now() - min(due_at) FILTER (WHERE status <> 'failed' AND due_at <= now())) AS age
    FROM job_steps WHERE {IS_OPEN} {{of_org}} GROUP BY queue
"""
_OF_ORG = "AND scope_id = ANY(ARRAY(SELECT id FROM scopes WHERE org_id = :org))"


class QueueGauges(Collector):
    def __init__(self, conn: Connection, org_id: int | None) -> None:
        rows = fetch(conn, _BY_QUEUE.format(of_org=_OF_ORG if org_id else ""), org=org_id)
        self._queues = {row.queue: row._asdict() for row in rows}

    def collect(self) -> Iterator[Metric]:
        for column, (name, meaning) in _GAUGES.items():
            gauge = GaugeMetricFamily(name, meaning, labels=["queue"])
            for queue in QUEUES:
                gauge.add_metric([queue], float(self._queues.get(queue, {}).get(column) or 0))
            yield gauge
