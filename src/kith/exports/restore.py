"""Puts an export back, in one transaction."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import IO

import orjson
from pydantic import ValidationError
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from kith.db.engine import lift_timeouts, sqlstate
from kith.db.sql import insert
from kith.domain.ids import file_digest
from kith.errors import Invalid
from kith.exports import file_format, restore_target
from kith.exports.file_format import malformed
from kith.exports.restore_target import TargetRegistry
from kith.exports.row_kinds import KINDS, USAGE, parse_row
from kith.ledger.restore import RestoredScope, TableRows, add_rows, add_scope, finish
from kith.orgs.keys import require_whole_org
from kith.orgs.scopes import DEFAULT_SCOPE, check_scope_name, org_write
from kith.queue.steps import QUEUES
from kith.runtime import Caller, Runtime
from kith.schemas.exports import ExportHeader, Restored

_BATCH_BYTES = 1024 * 1024
# SQLSTATEs that blame the data: cardinality, a bad value, a broken constraint, a value too large.
_BAD_DATA = ("21", "22", "23", "54")

# The larger figure holds, so a restore neither lowers an org's usage nor counts its own export twice.
_KEEP_MOST = "ON CONFLICT (org_id, day, channel) DO UPDATE SET " + ", ".join(
    f"{column} = greatest(usage.{column}, excluded.{column})"
    for column in USAGE.columns
    if column not in ("day", "channel")
)


@dataclass
class _Batch:
    kind: str
    first_line: int
    rows: TableRows
    size: int = 0

    @property
    def lines(self) -> str:
        last = self.first_line + len(self.rows) - 1
        return f"line {last}" if last == self.first_line else f"lines {self.first_line} to {last}"


def restore(rt: Runtime, caller: Caller, scope: str | None, file: IO[bytes]) -> Restored:
    """A one-scope export goes to `scope`, or else to the scope that it came from."""
    if key := caller.idempotency_key:
        caller = replace(caller, idempotency_key=key.covering(scope, file_digest(file)))
    given, counts = file_format.verify(file)
    with _as_malformed("line 1"):
        header = ExportHeader.model_validate(given)
    batches = _batches(file, counts)
    if header.extent == "org":
        require_whole_org(caller)
        if scope:
            raise Invalid(
                "export_of_org", "This is the export of a whole org. Restore it with no scope named."
            )
    else:
        first = next(batches, None)
        if first is None or first.kind != "scope":
            raise malformed("line 2", "expected a scope")
        scope = first.rows[0]["name"] = scope or first.rows[0]["name"]
        batches = chain([first], batches)
    with rt.engine.begin() as conn, org_write(conn, caller) as reply:
        with _as_malformed("line 1"):
            target = restore_target.clear(conn, caller, scope, header.registry)
        lift_timeouts(conn)
        queued = 0
        for restored in _load(rt, conn, caller.org_id, header, target, batches):
            restore_target.require_same_relations(conn, restored.id, target.registry, header.registry)
            finish(restored)
            queued += restored.vectors_queued
        if scope is None:
            insert(
                conn, "scopes", [{"org_id": caller.org_id, "name": DEFAULT_SCOPE}], "ON CONFLICT DO NOTHING"
            )
        result = reply.set(
            Restored(
                extent=header.extent,
                scope=scope,
                counts=counts,
                registry="replaced" if target.replaced else "kept",
                vectors_queued=queued,
                warnings=restore_target.differences(target.registry, header.registry),
            )
        )
    rt.wake(QUEUES)
    return result


def _batches(file: IO[bytes], counts: dict[str, int]) -> Iterator[_Batch]:
    """Runs of checked rows of one kind. A scope is a batch of its own."""
    seen, batch = Counter[str](), None
    for number, size, kind, row in file_format.rows(file):
        if kind not in KINDS:
            raise malformed(f"line {number}", f"there is no kind {kind[:50]!r}")
        if batch and (kind != batch.kind or kind == "scope" or batch.size >= _BATCH_BYTES):
            yield batch
            batch = None
        batch = batch or _Batch(kind, number, [])
        with _as_malformed(f"line {number}"):
            batch.rows.append(parse_row(kind, row))
        if kind == "scope":
            check_scope_name(batch.rows[0]["name"])
        batch.size += size
        seen[kind] += 1
    if dict(seen) != counts:
        raise file_format.altered()
    if batch:
        yield batch


def _load(
    rt: Runtime,
    conn: Connection,
    org_id: int,
    header: ExportHeader,
    target: TargetRegistry,
    batches: Iterator[_Batch],
) -> Iterator[RestoredScope]:
    """Writes the rows, and gives each scope when it is complete."""
    whole_org, same_rules = header.extent == "org", target.registry == header.registry
    scope = None
    for batch in batches:
        with _as_malformed(batch.lines):
            if batch.kind == "usage" and whole_org:
                insert(conn, "usage", [row | {"org_id": org_id} for row in batch.rows], _KEEP_MOST)
            elif batch.kind == "scope" and (whole_org or scope is None):
                if scope:
                    yield scope
                (row,) = batch.rows
                scope = add_scope(
                    rt, conn, org_id, row, registry_version=target.version, same_rules=same_rules
                )
                if scope is None and whole_org:
                    raise ValueError("the scope appears twice")
                if scope is None:
                    # A save has made the scope since it was found missing.
                    raise restore_target.not_empty(row["name"])
            elif scope and batch.kind not in ("usage", "scope"):
                add_rows(scope, KINDS[batch.kind].table, batch.rows)
            else:
                raise ValueError(f"a row of the kind {batch.kind} does not belong here")
    if scope:
        yield scope


@contextmanager
def _as_malformed(lines: str) -> Iterator[None]:
    """Reports what is wrong with the data as the fault of these lines."""
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        raise malformed(lines, f"{'.'.join(map(str, fault['loc']))[:200] or 'row'}: {fault['msg']}") from None
    except (ValueError, orjson.JSONEncodeError) as error:
        raise malformed(lines, str(error)) from None
    except DBAPIError as error:
        if not sqlstate(error).startswith(_BAD_DATA):
            raise
        raise malformed(lines, str(error.orig).partition("\n")[0][:200]) from None
