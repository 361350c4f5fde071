"""Any number of saves or documents, cut into requests that the server takes."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from kith.client.calls import Call, Steps, encode, exchange, key_of
from kith.client.errors import Refused, refusal
from kith.client.fields import Writing
from kith.schemas.base import MAX_BATCH, MAX_BODY_BYTES, MAX_BODY_VALUES
from kith.schemas.saves import BatchReply, Failure

T = TypeVar("T")

_FRAME = b'{"items":[%b]}'
_ROOM = MAX_BODY_BYTES - len(_FRAME)


def in_batches(
    reply: type[BatchReply[T]], path: str, items: Iterable[object], options: Writing
) -> Steps[list[T | Failure]]:
    key = key_of(options.get("idempotency_key"))
    query = {name: value for name, value in options.items() if name != "idempotency_key"}
    results: list[T | Failure] = []
    for number, batch in enumerate(_split(map(_encoded, items))):
        body = _FRAME % b",".join(item for item in batch if isinstance(item, bytes))
        answers = iter((yield from exchange(reply, Call("POST", path, query, body, f"{key}/{number}"))).items)
        results += [next(answers) if isinstance(item, bytes) else item for item in batch]
    return results


def _encoded(item: object) -> bytes | Failure:
    """An item that cannot be sent fails by itself, as one that the server refuses does."""
    try:
        encoded = encode(item)
    except Refused as error:
        return Failure(error=error.problem)
    if len(encoded) > _ROOM:
        detail = f"The item is larger than a request may be: {MAX_BODY_BYTES:,} bytes."
        return Failure(error=refusal(413, "body_too_large", detail).problem)
    return encoded


def _weight(item: bytes) -> int:
    """Its share of the limit on bytes, or of that on values. Commas in a text only make batches smaller."""
    values = sum(map(item.count, b",[{")) + 1
    return max(len(item) + 1, values * (MAX_BODY_BYTES // MAX_BODY_VALUES + 1))


def _split(items: Iterable[bytes | Failure]) -> Iterator[list[bytes | Failure]]:
    batch: list[bytes | Failure] = []
    size = 0
    for item in items:
        length = _weight(item) if isinstance(item, bytes) else 0
        if batch and (len(batch) == MAX_BATCH or size + length > _ROOM):
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += length
    if batch:
        yield batch
