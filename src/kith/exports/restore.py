"""Puts an export back, in one transaction."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import chain
from typing import IO, Any

import orjson
from pydantic import ValidationError
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from kith.db.engine import lift_timeouts, sqlstate
from kith.db.sql import fetch_one, insert
from kith.domain.ids import new_id
from kith.errors import Invalid
from kith.exports import file_format, restore_rows, restore_target
from kith.exports.file_format import malformed
from kith.exports.restore_rows import Rows, Target
from kith.exports.restore_target import Place
from kith.exports.row_kinds import KINDS, USAGE
from kith.index import hnsw
from kith.orgs.keys import require_whole_org
from kith.orgs.scopes import DEFAULT_SCOPE, check_scope_name
from kith.queue import leases, steps
from kith.queue.steps import NewStep
from kith.runtime import Caller, Runtime
from kith.schemas.exports import ExportHeader, Restored

_BATCH_BYTES = 1024 * 1024
# SQLSTATEs that blame the data: cardinality, a bad value, a broken constraint, a value too large.
_BAD_DATA = ("21", "22", "23", "54")
_MAX_NUMBER = 2**62

# What was spent stays spent, and is not counted twice where an org gets its own export back.
_KEEP_MOST = "ON CONFLICT (org_id, day, channel) DO UPDATE SET " + ", ".join(
    f"{column} = greatest(usage.{column}, excluded.{column})"
    for column in USAGE.columns
    if column not in ("day", "channel")
)
_ADD_SCOPE = """
    INSERT INTO scopes (org_id, name, last_number, registry_version, has_text, stamped_at, created_at)
    VALUES (:org, :name, :last_number, :version, :has_text, :stamped_at, :created_at)
    ON CONFLICT DO NOTHING RETURNING id
"""


@dataclass
class Batch:
    kind: str
    first_line: int
    rows: Rows
    size: int = 0

    @property
    def lines(self) -> str:
        last = self.first_line + len(self.rows) - 1
        return f"line {last}" if last == self.first_line else f"lines {self.first_line} to {last}"


def restore(rt: Runtime, caller: Caller, scope: str | None, file: IO[bytes]) -> Restored:
    """A one-scope export goes to `scope`, or else to the scope that it came from."""
    given, counts = file_format.verify(file)
    with _blaming("line 1"):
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
    with rt.engine.begin() as conn:
        with _blaming("line 1"):
            place = restore_target.clear(conn, caller, scope, header.registry)
        lift_timeouts(conn)
        queued = 0
        for target in _load(rt, conn, caller.org_id, header, place, batches):
            restore_target.require_same_relations(conn, target.scope_id, place.registry, header.registry)
            _stage_index(rt, target)
            queued += target.vectors_queued
        if scope is None:
            insert(
                conn, "scopes", [{"org_id": caller.org_id, "name": DEFAULT_SCOPE}], "ON CONFLICT DO NOTHING"
            )
    rt.wake(steps.QUEUES)
    return Restored(
        extent=header.extent,
        scope=scope,
        counts=counts,
        registry="replaced" if place.replaced else "kept",
        vectors_queued=queued,
        warnings=restore_target.differences(place.registry, header.registry),
    )


def _batches(file: IO[bytes], counts: dict[str, int]) -> Iterator[Batch]:
    """Runs of checked rows of one kind. A scope is a batch of its own."""
    seen, batch = Counter[str](), None
    for number, size, kind, row in file_format.rows(file):
        if kind not in KINDS:
            raise malformed(f"line {number}", f"there is no kind {kind[:50]!r}")
        if batch and (kind != batch.kind or kind == "scope" or batch.size >= _BATCH_BYTES):
            yield batch
            batch = None
        batch = batch or Batch(kind, number, [])
        with _blaming(f"line {number}"):
            batch.rows.append(restore_rows.checked(kind, row))
        if kind == "scope":
            check_scope_name(batch.rows[0]["name"])
        batch.size += size
        seen[kind] += 1
    if dict(seen) != counts:
        raise file_format.altered()
    if batch:
        yield batch


def _load(
    rt: Runtime, conn: Connection, org_id: int, header: ExportHeader, place: Place, batches: Iterator[Batch]
) -> Iterator[Target]:
    """Writes the rows, and gives each scope when it is complete."""
    whole_org = header.extent == "org"
    rules_version = place.version if place.registry == header.registry else 0
    target = None
    for batch in batches:
        with _blaming(batch.lines):
            if batch.kind == "usage" and whole_org:
                insert(conn, "usage", [row | {"org_id": org_id} for row in batch.rows], _KEEP_MOST)
            elif batch.kind == "scope" and (whole_org or target is None):
                if target:
                    yield target
                (row,) = batch.rows
                scope_id = _add_scope(conn, org_id, place, row, whole_org)
                target = Target(conn, org_id, scope_id, row["last_number"], rt.embedder, rules_version)
            elif target and batch.kind not in ("usage", "scope"):
                restore_rows.write(target, batch.kind, batch.rows)
            else:
                raise ValueError(f"a row of the kind {batch.kind} does not belong here")
    if target:
        yield target


def _add_scope(conn: Connection, org_id: int, place: Place, row: dict[str, Any], whole_org: bool) -> int:
    if not 0 <= row["last_number"] < _MAX_NUMBER:
        raise ValueError("last_number is out of range")
    if added := fetch_one(conn, _ADD_SCOPE, org=org_id, version=place.version, **row):
        return int(added.id)
    if whole_org:
        raise ValueError("the scope appears twice")
    # A save has made it since it was found missing.
    raise restore_target.not_empty(row["name"])


def _stage_index(rt: Runtime, target: Target) -> None:
    if hnsw.behind(target.conn, target.scope_id, rt.embedder.name, rt.settings.hnsw_from, loading=False):
        step = NewStep(job_id=new_id("job"), queue="index", due_at=datetime.now(UTC))
        leases.add_again(target.conn, target.scope_id, [step])


@contextmanager
def _blaming(lines: str) -> Iterator[None]:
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
