"""Reading and changing an org's registry, which is one JSON value on its row."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from sqlalchemy import Connection

from kith.accounts.keys import require_whole_org
from kith.db.engine import autocommit
from kith.db.paging import after, cut
from kith.db.registries import org_row
from kith.db.sql import execute
from kith.domain.registry import Entry, Registry
from kith.errors import Invalid, NotFound
from kith.runtime import Caller, Runtime
from kith.schemas.base import Page, Paging

# Every process keeps each org's registry in memory, and every change rewrites all of it.
MAX_ENTRIES = 2_000

E = TypeVar("E", bound=Entry)


def read_registry(rt: Runtime, caller: Caller) -> Registry:
    with autocommit(rt.engine) as conn:
        return rt.registry(conn, caller)


@dataclass
class Change:
    conn: Connection
    org_id: int
    registry: Registry
    version: int

    def store(self, **parts: Any) -> None:
        """Replaces the named parts of the registry."""
        changed = self.registry.model_copy(update=parts)
        if changed == self.registry:
            return
        _check_size(changed)
        self.registry, self.version = changed, self.version + 1
        execute(
            self.conn,
            """UPDATE orgs SET registry = CAST(:registry AS jsonb), registry_version = :version
            WHERE id = :org""",
            registry=changed.model_dump_json(),
            version=self.version,
            org=self.org_id,
        )


@contextmanager
def changing(rt: Runtime, caller: Caller) -> Iterator[Change]:
    """A transaction in which nobody else changes the registry."""
    require_whole_org(caller)
    with rt.engine.begin() as conn:
        org = org_row(conn, caller.org_id, "registry, registry_version", lock="FOR NO KEY UPDATE")
        yield Change(conn, caller.org_id, Registry.model_validate(org.registry), org.registry_version)


def entry_named(entries: Mapping[str, E], name: str, kind: str) -> E:
    if name not in entries:
        raise NotFound(f"unknown_{kind.replace(' ', '_')}", f"There is no {kind} named {name!r}.")
    return entries[name]


def without(entries: Mapping[str, E], name: str) -> dict[str, E]:
    return {other: entry for other, entry in entries.items() if other != name}


def with_names(named: type[E], entry: Entry, **names: str) -> E:
    """The entry as callers see it."""
    return named.model_validate(dict(entry) | names)


def without_names(plain: type[E], given: Entry, **names: str) -> E:
    """The entry as it is stored. Names in the body must be those of the path."""
    fields = dict(given)
    for field, name in names.items():
        if fields.pop(field) not in (None, name):
            raise Invalid("invalid_request", f"{field}: the body and the path must give the same one.")
    return plain.model_validate(fields)


def page_of(entries: Mapping[str, Any], paging: Paging, show: Callable[[str], E]) -> Page[E]:
    start = after(paging.cursor)
    keys, cursor = cut(sorted(key for key in entries if key > start), paging.limit, str)
    return Page(items=[show(key) for key in keys], next_cursor=cursor)


def _check_size(registry: Registry) -> None:
    counts = {
        "relation types": len(registry.relation_types),
        "properties": sum(map(len, registry.properties.values())),
        "rules": len(registry.rules),
    }
    for kind, count in counts.items():
        if count > MAX_ENTRIES:
            raise Invalid("registry_full", f"An org may have at most {MAX_ENTRIES:,} {kind}.")
