"""Runs a list of saves or documents in bounded transactions. A single one is a batch of one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from kith.db.idempotency import Replayed
from kith.domain.registry import Registry
from kith.errors import KithError
from kith.ledger.assertions import Outcome
from kith.ledger.writer import Ledger, write
from kith.records import edges
from kith.runtime import Caller, Runtime
from kith.schemas.base import Dropped
from kith.schemas.documents import DocumentReply
from kith.schemas.problems import problem_of
from kith.schemas.records import Edge
from kith.schemas.saves import Failure, SaveReply

BatchItem = TypeVar("BatchItem")
Prepared = TypeVar("Prepared")
ItemReply = TypeVar("ItemReply", SaveReply, DocumentReply)

# What one transaction may hold, in units of about one short save. The scope's other writers wait for it.
_CHUNK_WEIGHT = 1_500


@dataclass(frozen=True)
class BatchKind(Generic[BatchItem, Prepared, ItemReply]):
    reply: type[ItemReply]
    weight: Callable[[BatchItem], int]
    # All that can be done before the lock, given the registry and whether there is a model.
    prepare: Callable[[BatchItem, Registry, bool], Prepared]
    # Stores a chunk, given whether there is a model.
    store: Callable[[Ledger, Sequence[Prepared], bool], Sequence[ItemReply | KithError]]


def run(
    rt: Runtime,
    caller: Caller,
    kind: BatchKind[BatchItem, Prepared, ItemReply],
    items: Sequence[BatchItem | KithError],
    *,
    awaited: bool,
) -> tuple[list[ItemReply | KithError | Failure], int]:
    """Gives each item's reply or error, and the scope's id."""
    registry = rt.registries.fresh(rt.engine, caller.org_id, caller.registry_version)
    has_model = rt.model is not None

    def prepare(item: BatchItem | KithError) -> Prepared | KithError:
        try:
            return item if isinstance(item, KithError) else kind.prepare(item, registry, has_model)
        except KithError as error:
            return error

    results: list[ItemReply | KithError | Failure] = []
    scope_id = caller.scope_id
    for part, chunk in enumerate(_chunks(items, kind.weight)):
        prepared = [prepare(item) for item in chunk]
        try:
            with write(rt, caller, part=part, urgent=awaited) as ledger:
                scope_id = ledger.scope_id
                valid = [item for item in prepared if not isinstance(item, KithError)]
                stored = iter(kind.store(ledger, valid, has_model))
                done = [item if isinstance(item, KithError) else next(stored) for item in prepared]
                if all(isinstance(result, KithError) for result in done):
                    ledger.discard()
                ledger.reply([as_reply(result) for result in done])
            results += done
        except Replayed as replayed:
            scope_id = replayed.scope_id
            results += [
                (Failure if "error" in kept else kind.reply).model_validate(kept) for kept in replayed.reply
            ]
    return results, scope_id


def as_reply(result: ItemReply | KithError | Failure) -> ItemReply | Failure:
    return Failure(error=problem_of(result)) if isinstance(result, KithError) else result


def declared_edges(ledger: Ledger, outcomes: Sequence[Outcome]) -> list[list[Edge]]:
    """For each outcome, the edges that its assertions support."""
    row_of = ledger.edge_rows()
    rows = [dict.fromkeys(filter(None, map(row_of.get, outcome.edge_assertions))) for outcome in outcomes]
    found = edges.load(ledger.conn, ledger.scope_id, {row_id for ids in rows for row_id in ids})
    return [[found[row_id] for row_id in ids] for ids in rows]


def dropped_of(outcome: Outcome) -> list[Dropped]:
    return [Dropped(reason=drop.reason, detail=drop.detail) for drop in outcome.dropped]


def _chunks(
    items: Sequence[BatchItem | KithError], weight: Callable[[BatchItem], int]
) -> Iterator[list[BatchItem | KithError]]:
    chunk: list[BatchItem | KithError] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += 0 if isinstance(item, KithError) else weight(item)
        if total >= _CHUNK_WEIGHT:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk
