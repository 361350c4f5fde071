"""Runs saves and documents for a request, and waits for their jobs."""

from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from kith.db.engine import after_commit
from kith.errors import KithError, TooLarge
from kith.runtime import Caller, Runtime
from kith.saves import batches
from kith.saves.batches import BatchKind, ItemReply
from kith.schemas.problems import invalid_of
from kith.schemas.saves import BatchReply, Failure, SavedTurn, SaveReply
from kith.web.admission import with_connection_slot
from kith.web.bodies import check_values
from kith.web.jobs import wait_for_jobs

RequestItem = TypeVar("RequestItem", bound=BaseModel)


async def save_one(
    rt: Runtime,
    caller: Caller,
    kind: BatchKind[RequestItem, Any, ItemReply],
    item: RequestItem,
    wait: float,
) -> ItemReply:
    (result,) = await _save(rt, caller, kind, [item], wait)
    if isinstance(result, KithError):
        raise result
    # A refused save is not kept, so a replayed result is never a failure.
    assert not isinstance(result, Failure)
    return result


async def save_many(
    rt: Runtime,
    caller: Caller,
    kind: BatchKind[RequestItem, Any, ItemReply],
    model: type[RequestItem],
    items: Sequence[object],
    wait: float,
) -> BatchReply[ItemReply]:
    checked = await with_connection_slot(lambda: [_validate(model, item) for item in items])
    results = await _save(rt, caller, kind, checked, wait)
    return BatchReply.model_construct(items=[batches.as_reply(result) for result in results])


def _validate(model: type[RequestItem], item: object) -> RequestItem | KithError:
    try:
        check_values(item)
        return model.model_validate(item)
    except TooLarge as error:
        return error
    except ValidationError as error:
        return invalid_of(error.errors(include_input=False))


async def _save(
    rt: Runtime,
    caller: Caller,
    kind: BatchKind[RequestItem, Any, ItemReply],
    items: Sequence[RequestItem | KithError],
    wait: float,
) -> list[ItemReply | KithError | Failure]:
    results, scope_id = await with_connection_slot(
        lambda: batches.run(rt, caller, kind, items, awaited=wait > 0)
    )
    parts: list[ItemReply | SavedTurn] = [result for result in results if isinstance(result, kind.reply)]
    parts += [turn for result in results if isinstance(result, SaveReply) for turn in result.turns or ()]
    waiting = [(part, part.job.job_id) for part in parts if wait and part.job]
    if waiting:
        with after_commit():
            found = await wait_for_jobs(rt, scope_id, {job_id for _, job_id in waiting}, wait)
            for reply, job_id in waiting:
                reply.job = found.get(job_id)
    return results
