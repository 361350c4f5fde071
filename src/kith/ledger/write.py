"""The transaction of a correction or an erasure."""

from collections.abc import Iterator
from contextlib import contextmanager

from kith.ledger.transaction import Transaction, open_named
from kith.runtime import Caller, Runtime


@contextmanager
def writing(rt: Runtime, caller: Caller) -> Iterator[Transaction]:
    """In a scope that does not exist nothing is found, and the error rolls the new scope back."""
    with rt.engine.begin() as conn:
        yield open_named(conn, rt.registries, caller.org_id, caller.scope)
    rt.wake(["embed"])
