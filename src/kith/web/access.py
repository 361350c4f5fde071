"""What handlers ask for in their signatures.

The route class sees which of these a handler declares and works them out before the body is validated, so the
dependencies only hand over the result.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import anyio
from fastapi import Depends, Query, Request
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from kith.db.engine import autocommit
from kith.db.sql import execute
from kith.errors import Unauthorized, Unavailable
from kith.orgs.keys import find_caller
from kith.orgs.scopes import check_scope_name
from kith.runtime import Caller, Role, Runtime

T = TypeVar("T")

# A database that is frozen or cut off sends no error, so only a timeout can detect it.
SILENCE_SECONDS = 4


async def read_first(engine: Engine, read: Callable[[Connection], T]) -> T:
    """Runs a lone, quick read, which doubles as the pool's ping."""
    with anyio.move_on_after(SILENCE_SECONDS):
        return await anyio.to_thread.run_sync(_read, engine, read, abandon_on_cancel=True)
    raise Unavailable("database_unavailable", "The database is busy or does not answer. Try again.")


def _read(engine: Engine, read: Callable[[Connection], T]) -> T:
    """After Postgres restarts, the first dead connection empties the pool, and a second try gets a new one."""
    try:
        with autocommit(engine) as conn:
            return read(conn)
    except DBAPIError as error:
        if not error.connection_invalidated:
            raise
    with autocommit(engine) as conn:
        return read(conn)


def ping(conn: Connection) -> None:
    execute(conn, "SELECT 1")


def bearer_of(request: Request) -> str:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not key:
        raise Unauthorized("unauthorized", "Send an API key in the header `Authorization: Bearer KEY`.")
    return key.strip()


async def authenticate(request: Request, role: Role, *, writes: bool = False) -> Caller:
    """Also counts the request against its key's rate limit, and puts it in its org's line."""
    key, state = bearer_of(request), request.app.state
    scope = None
    # An empty or repeated header is refused: to guess would put one user's data in another's scope.
    if scopes := request.headers.getlist("kith-scope"):
        scope = ",".join(scopes)
        check_scope_name(scope)
    caller = await read_first(state.runtime.engine, lambda conn: find_caller(conn, key, scope, role))
    request.state.caller = caller
    state.admission.count_request(caller)
    state.admission.join_line(caller, writes=writes)
    return caller


def _from_state(name: str) -> Callable[[Request], Any]:
    async def given(request: Request) -> Any:
        return getattr(request.state, name)

    return given


async def _runtime(request: Request) -> Any:
    return request.app.state.runtime


async def given_stream(request: Request) -> Request:
    return request


# One function for each role, so that a signature shows which it needs. The strongest comes first.
_ROLES: tuple[Role, ...] = ("admin", "write", "read")
CALLER_WITH = {role: _from_state("caller") for role in _ROLES}
given_wait = _from_state("wait")

# A model whose fields are query parameters.
InQuery = Annotated[T, Query()]
Rt = Annotated[Runtime, Depends(_runtime)]
Reader = Annotated[Caller, Depends(CALLER_WITH["read"])]
Writer = Annotated[Caller, Depends(CALLER_WITH["write"])]
Admin = Annotated[Caller, Depends(CALLER_WITH["admin"])]
Wait = Annotated[float, Depends(given_wait)]
# The request with its body unread and unbounded: the handler streams it. The digest in its Idempotency-Key leaves
# the body out.
Streamed = Annotated[Request, Depends(given_stream)]
