"""Runs a list of saves or documents in bounded transactions. A single one is a batch of one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from kith.db import idempotency
from kith.db.idempotency import IdempotencyKey
from kith.domain.registry import Registry
from kith.errors import KithError
from kith.ledger.assertions import Outcome
from kith.ledger.facts import Folded
from kith.ledger.transaction import Transaction, open_named
from kith.records import edges
from kith.runtime import Caller, Runtime
from kith.schemas.documents import DocumentReply
from kith.schemas.problems import problem_of
from kith.schemas.records import Edge
from kith.schemas.saves import Failure, SaveReply

Item = TypeVar("Item")
Ready = TypeVar("Ready")
Done = TypeVar("Done", SaveReply, DocumentReply)

# What one transaction may hold, in units of about one short save. The scope's other writers wait for it.
_CHUNK_WEIGHT = 1_500


@dataclass(frozen=True)
class BatchKind(Generic[Item, Ready, Done]):
    reply: type[Done]
    weight: Callable[[Item], int]
    # All that can be done before the lock, with the registry and whether there is a model.
    prepare: Callable[[Item, Registry, bool], Ready]
    # Stores a chunk, and adds to the set the queues that it gave work.
    accept: Callable[[Transaction, Sequence[Ready], bool, set[str]], Sequence[Done | KithError]]


def run(
    rt: Runtime,
    caller: Caller,
    kind: BatchKind[Item, Ready, Done],
    items: Sequence[Item | KithError],
    retry: IdempotencyKey | None,
    *,
    awaited: bool,
) -> tuple[list[Done | KithError | Failure], int]:
    """Gives each item's reply or error, and the scope's id."""
    registry = rt.registries.fresh(rt.engine, caller.org_id, caller.registry_version)
    has_model = rt.model is not None
    results: list[Done | KithError | Failure] = []
    scope_id = caller.scope_id
    queues: set[str] = set()
    for part, chunk in enumerate(_chunks(items, kind.weight)):
        prepared = [_prepare(kind.prepare, item, registry, has_model) for item in chunk]
        with rt.engine.connect() as conn:
            tx = open_named(conn, rt.registries, caller.org_id, caller.scope)
            scope_id = tx.scope_id
            if retry and (kept := idempotency.replay(conn, scope_id, retry, part)):
                results += [(Failure if "error" in one else kind.reply).model_validate(one) for one in kept]
                conn.commit()
                continue
            ready = [one for one in prepared if not isinstance(one, KithError)]
            accepted = iter(kind.accept(tx, ready, has_model, queues))
            done = [one if isinstance(one, KithError) else next(accepted) for one in prepared]
            # Otherwise the transaction is rolled back, and with it a scope that this write would have made.
            if not all(isinstance(one, KithError) for one in done):
                if retry:
                    idempotency.keep(conn, scope_id, retry, [_stored(one) for one in done], part)
                conn.commit()
        results += done
    (rt.wake if awaited else rt.wake_soon)(queues)
    return results, scope_id


def declared_edges(tx: Transaction, folded: Folded, outcomes: Sequence[Outcome]) -> list[list[Edge]]:
    """For each outcome, the edges that its assertions support. The tx must have been flushed."""
    rows = [
        dict.fromkeys(folded.rows[one] for one in outcome.edge_assertions if one in folded.rows)
        for outcome in outcomes
    ]
    found = edges.load(tx.conn, tx.scope_id, {row_id for ids in rows for row_id in ids})
    return [[found[row_id] for row_id in ids] for ids in rows]


def _chunks(
    items: Sequence[Item | KithError], weight: Callable[[Item], int]
) -> Iterator[list[Item | KithError]]:
    chunk: list[Item | KithError] = []
    total = 0
    for item in items:
        chunk.append(item)
        total += 0 if isinstance(item, KithError) else weight(item)
        if total >= _CHUNK_WEIGHT:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk


def _prepare(
    prepare: Callable[[Item, Registry, bool], Ready],
    item: Item | KithError,
    registry: Registry,
    has_model: bool,
) -> Ready | KithError:
    try:
        return item if isinstance(item, KithError) else prepare(item, registry, has_model)
    except KithError as error:
        return error


def _stored(result: SaveReply | DocumentReply | KithError) -> Any:
    reply = Failure(error=problem_of(result)) if isinstance(result, KithError) else result
    return reply.model_dump(mode="json", by_alias=True)
