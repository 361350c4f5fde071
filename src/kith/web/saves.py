"""What the routes that save have in common."""

from collections.abc import Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from kith.db.engine import after_commit
from kith.db.idempotency import IdempotencyKey
from kith.errors import KithError, TooLarge
from kith.runtime import Caller, Runtime
from kith.saves import batches
from kith.saves.batches import BatchKind, Done
from kith.schemas.problems import invalid_of, problem_of
from kith.schemas.saves import BatchReply, Failure
from kith.web.admission import with_connection_slot
from kith.web.bodies import check_values
from kith.web.waiting import ended

Item = TypeVar("Item", bound=BaseModel)


async def save_one(
    rt: Runtime,
    caller: Caller,
    kind: BatchKind[Item, Any, Done],
    item: Item,
    retry: IdempotencyKey | None,
    wait: float,
) -> Done:
    (result,) = await _save(rt, caller, kind, [item], retry, wait)
    if isinstance(result, KithError):
        raise result
    # A refused save is not kept, so a replayed one is never a failure.
    assert not isinstance(result, Failure)
    return result


async def save_many(
    rt: Runtime,
    caller: Caller,
    kind: BatchKind[Item, Any, Done],
    shape: type[Item],
    items: Sequence[object],
    retry: IdempotencyKey | None,
    wait: float,
) -> BatchReply[Done]:
    checked = await with_connection_slot(lambda: [_checked(shape, item) for item in items])
    results = await _save(rt, caller, kind, checked, retry, wait)
    return BatchReply.model_construct(
        items=[Failure(error=problem_of(one)) if isinstance(one, KithError) else one for one in results]
    )


def _checked(shape: type[Item], item: object) -> Item | KithError:
    try:
        check_values(item)
        return shape.model_validate(item)
    except TooLarge as error:
        return error
    except ValidationError as error:
        return invalid_of(error.errors(include_input=False))


async def _save(
    rt: Runtime,
    caller: Caller,
    kind: BatchKind[Item, Any, Done],
    items: Sequence[Item | KithError],
    retry: IdempotencyKey | None,
    wait: float,
) -> list[Done | KithError | Failure]:
    results, scope_id = await with_connection_slot(
        lambda: batches.run(rt, caller, kind, items, retry, awaited=wait > 0)
    )
    waiting = [(one, one.job.job_id) for one in results if wait and isinstance(one, kind.reply) and one.job]
    if waiting:
        with after_commit():
            found = await ended(rt, scope_id, {job_id for _, job_id in waiting}, wait)
            for reply, job_id in waiting:
                reply.job = found.get(job_id)
    return results
