"""Rebuilds all versions of a slot's rows, as they would have been had the erased sources never come."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import pairwise, product
from typing import Any

from kith.db.sql import Row, execute, fetch
from kith.domain.assertions import Assertion
from kith.ledger import slots
from kith.ledger.book import Book, Slot
from kith.ledger.folding import Difference, announce, assign_edge_ids, compare, grown, table_of, timeline_of
from kith.ledger.lineage import Lineage
from kith.ledger.slots import Version

_SLOTS_AT_ONCE = 2_000


@dataclass
class Lost:
    edges: int = 0
    properties: int = 0


def rewrite(book: Book) -> Lost:
    """Takes the touched slots."""
    touched = slots.take_touched(book)
    lost = Lost()
    for start in range(0, len(touched), _SLOTS_AT_ONCE):
        _rewrite(book, touched[start : start + _SLOTS_AT_ONCE], lost)
    return lost


def _rewrite(book: Book, touched: Sequence[Slot], lost: Lost) -> None:
    lineage = Lineage(book, {end for slot in touched for end in (slot.subject, slot.object) if end})
    # Rows from before a merge are filed under the records of that time.
    families = {
        frozenset(
            book.slot(subject, slot.predicate, slot.is_edge, target)
            for subject, target in product(
                lineage.relatives(slot.subject), lineage.relatives(slot.object) if slot.object else [None]
            )
        )
        for slot in touched
    }
    everywhere = list(frozenset().union(*families))
    assertions = slots.assertions(book, everywhere)
    before = slots.versions(book, everywhere, history=True)
    lineage.include(
        row.given_object_id for rows in assertions.values() for row in rows if row.given_object_id
    )
    series = _series(book, {row.series for rows in assertions.values() for row in rows if row.series})
    for table in ("edges", "property_values"):
        ids = [old["id"] for versions in before.values() for old in versions if table_of(old) == table]
        sql = f"DELETE FROM {table} WHERE scope_id = :scope AND id = ANY(CAST(:ids AS bigint[]))"
        execute(book.conn, sql, scope=book.scope_id, ids=ids)
    for family in families:
        old = [version for slot in family for version in before[slot]]
        rows = list({row.id: row for slot in family for row in assertions[slot]}.values())
        new = _replay(book, next(iter(family)), rows, old, lineage, series)
        for version in new:
            book.add(table_of(version), **version, id=book.number())
        _report(book, old, new, lost)
    book.flush()


def _series(book: Book, public_ids: Iterable[str]) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = defaultdict(list)
    for row in fetch(
        book.conn,
        """SELECT public_id, observed_at, id, recorded_at FROM sources
        WHERE scope_id = :scope AND public_id = ANY(CAST(:ids AS text[])) ORDER BY observed_at, id""",
        scope=book.scope_id,
        ids=list(public_ids),
    ):
        found[row.public_id].append(row)
    return found


def _replay(
    book: Book,
    like: Slot,
    rows: Sequence[Row],
    old: Sequence[Version],
    lineage: Lineage,
    series: dict[str, list[Row]],
) -> list[Version]:
    times = {time for row in rows for time in (row.recorded_at, row.withdrawn_at, *row.repeats) if time}
    times.update(
        version.recorded_at for name in {row.series for row in rows if row.series} for version in series[name]
    )
    times.update(
        lineage.times(end for row in rows for end in (row.given_subject_id, row.given_object_id) if end)
    )
    written: list[Version] = []
    live: dict[Slot, list[Version]] = {}
    for time in sorted(times):
        ends = partial(_ends, lineage, time)
        known: dict[Slot, list[Row]] = defaultdict(list)
        for row in rows:
            subject, target = ends(row)
            if (
                row.recorded_at <= time
                and not (row.withdrawn_at and row.withdrawn_at <= time)
                and subject != target
            ):
                known[book.slot(subject, like.predicate, like.is_edge, target)].append(row)
        as_known = partial(_as_known, time, _untils(series, rows, time))
        difference = Difference()
        for slot in {*known, *live}:
            # An ending with no object belongs to every slot of its subject.
            general = known.get(slot._replace(object=None), []) if slot.object else []
            timeline = timeline_of(slot, known.get(slot, []) + general, ends, as_known)
            compare(live.get(slot, []), [version for _, version in timeline], difference)
        for kept, now in difference.kept:
            kept.update(grown(kept, now))
        taken = [kept["edge_id"] for kept, _ in difference.kept if like.is_edge]
        assign_edge_ids(difference.opened, [*old, *difference.closed], taken)
        for version in difference.closed:
            version["recorded_to"] = time
        for version in difference.opened:
            version |= {"recorded_from": time, "recorded_to": None}
        written += difference.opened
        live = defaultdict(list)
        for version in (*(kept for kept, _ in difference.kept), *difference.opened):
            live[_slot_of(book, version)].append(version)
    return written


def _slot_of(book: Book, version: Version) -> Slot:
    if table_of(version) == "edges":
        return book.slot(version["from_id"], version["relation_type"], True, version["to_id"])
    return Slot(version["record_id"], version["name"], False)


def _ends(lineage: Lineage, time: datetime, row: Row) -> tuple[str, str | None]:
    target = row.given_object_id
    return lineage.stood_as(row.given_subject_id, time), target and lineage.stood_as(target, time)


def _untils(series: dict[str, list[Row]], rows: Sequence[Row], time: datetime) -> dict[int, datetime]:
    """For each version, when the next one that Kith had by then was observed."""
    untils: dict[int, datetime] = {}
    for name in {row.series for row in rows if row.series}:
        versions = [version for version in series[name] if version.recorded_at <= time]
        untils |= {one.id: later.observed_at for one, later in pairwise(versions)}
    return untils


def _as_known(time: datetime, untils: dict[int, datetime], row: Row, target: Any) -> Assertion:
    repeats = [again for again in row.repeats if again <= time]
    return replace(
        slots.as_assertion(row, target), repeats=repeats, until=row.series and untils.get(row.source_id)
    )


def _report(book: Book, old: Sequence[Version], new: Sequence[Version], lost: Lost) -> None:
    def marks(versions: Sequence[Version]) -> set[Any]:
        return {version.get("edge_id") or repr(version["value"]) for version in versions}

    difference = Difference()
    live: dict[Slot, tuple[list[Version], list[Version]]] = defaultdict(lambda: ([], []))
    for side, versions in enumerate((old, new)):
        for version in versions:
            if version["recorded_to"] is None:
                live[_slot_of(book, version)][side].append(version)
    for was, now in live.values():
        compare(was, now, difference)
    announce(book, difference.closed, difference.opened)
    gone = len(marks(old) - marks(new))
    if gone and table_of(old[0]) == "edges":
        lost.edges += gone
    else:
        lost.properties += gone
