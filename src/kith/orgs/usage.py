"""What an org's model calls have cost, beside the edges that cost nothing."""

from sqlalchemy import Engine

from kith.db.engine import snapshot
from kith.db.paging import after, cut
from kith.db.sql import fetch
from kith.orgs.keys import require_whole_org
from kith.runtime import Caller
from kith.schemas.accounts import DayUsage, Usage, UsageQuery
from kith.schemas.jobs import JobUsage

_DAYS = "FROM usage WHERE org_id = :org AND day BETWEEN :since AND :until"
# Free edges are counted when they are asked for, so that no save pays for a counter or waits for one.
_ROWS = f"""
    SELECT day, channel, calls, input_tokens, output_tokens, cost_usd, NULL AS edges {_DAYS}
    UNION ALL
    SELECT day, CASE channel WHEN 'property_inference' THEN 'collectionGraph'
        WHEN 'pattern_inference' THEN 'patterns' ELSE channel END, 0, 0, 0, 0, count(*)
    FROM scopes s, LATERAL (
        SELECT CAST(recorded_at AS date) AS day, channel FROM assertions
        WHERE scope_id = s.id AND object_id IS NOT NULL AND stance = 'holds' AND channel <> 'llm_inference'
        OFFSET 0) free
    WHERE s.org_id = :org AND day BETWEEN :since AND :until GROUP BY day, channel
"""
_POSITION = """(to_char(day, 'YYYY-MM-DD ') || channel) COLLATE "C" """
_SUMS = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in JobUsage.model_fields)


def read_usage(engine: Engine, caller: Caller, query: UsageQuery) -> Usage:
    require_whole_org(caller)
    days = {"org": caller.org_id, "since": query.since, "until": query.until}
    with snapshot(engine) as conn:
        rows = fetch(
            conn,
            f"""SELECT *, {_POSITION} AS position FROM ({_ROWS}) days WHERE {_POSITION} > :after
            ORDER BY position LIMIT :limit""",
            after=after(query.cursor),
            limit=query.limit + 1,
            **days,
        )
        (total,) = fetch(conn, f"SELECT {_SUMS} {_DAYS}", **days)
    page, cursor = cut(rows, query.limit, lambda row: row.position)
    return Usage(
        items=[DayUsage.model_validate(row, from_attributes=True) for row in page],
        next_cursor=cursor,
        total=JobUsage.model_validate(total, from_attributes=True),
    )
