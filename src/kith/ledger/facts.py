"""Brings edges and property values into line with the assertions of the touched slots."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import Any

from kith.db.sql import Row
from kith.domain.assertions import Assertion
from kith.domain.claims import DESCRIPTION
from kith.domain.ids import new_id
from kith.domain.timeline import Interval, fold, same
from kith.ledger import slots, stubs
from kith.ledger.slots import FactVersion
from kith.ledger.transaction import Slot, Transaction

# What a row means. When one of these changes, the row is closed and a new version is written.
_MEANING = ("valid_from", "valid_to", "source", "confidence", "from_id", "to_id", "label", "value")
_GROWING = ("evidence_ids", "conflict_ids", "evidence_document_ids")
# Each interval of a description stores all its sentences, so without a limit they would grow with their square.
_MOST_SENTENCES = 30


@dataclass
class Folded:
    # For each assertion of an edge, the latest row that it supports.
    rows: dict[int, int] = field(default_factory=dict)
    # The times at which an interval starts or ends, in every slot that holds a repeat.
    turns: set[datetime | None] = field(default_factory=set)


@dataclass
class Difference:
    kept: list[tuple[FactVersion, FactVersion]] = field(default_factory=list)
    closed: list[FactVersion] = field(default_factory=list)
    opened: list[FactVersion] = field(default_factory=list)


def table_of(version: FactVersion) -> str:
    return "edges" if "relation_type" in version else "property_values"


def settle(tx: Transaction, *, revive: bool = False) -> Folded:
    """Folds a slot at most once a transaction. Flush before, for the assertions, and after.

    With `revive`, an edge that comes back takes the id that it once had.
    """
    touched = slots.take_touched(tx)
    found = slots.assertions(tx, touched)
    current = slots.versions(tx, touched)
    timelines: list[tuple[Interval, FactVersion]] = []
    # Edges are written together, because an edge keeps its id when a merge moves it to another slot.
    groups = [*([slot] for slot in touched if not slot.is_edge), [slot for slot in touched if slot.is_edge]]
    with tx.writing_ahead() as write_ahead:
        for group in groups:
            difference = Difference()
            for slot in group:
                live = [
                    row for row in found[slot] if row.withdrawn_at is None and row.subject_id != row.object_id
                ]
                timeline = timeline_of(slot, live, lambda row: (row.subject_id, row.object_id))
                compare(current[slot], [version for _, version in timeline], difference)
                timelines += timeline if slot.is_edge or any(row.repeats for row in live) else ()
            if group and group[0].is_edge:
                once = slots.versions(tx, group, history=True).values() if revive else ()
                kept = (before["edge_id"] for before, _ in difference.kept)
                assign_edge_ids(difference.opened, [*chain(*once), *difference.closed], kept)
            _write(tx, difference)
            write_ahead()
    folded = Folded()
    for interval, version in timelines:
        folded.turns.update((interval.start, interval.end))
        for one in interval.evidence.values():
            folded.rows |= dict.fromkeys((one.id, *one.restated_by), int(version["id"]))
    stubs.remove_loose(tx)
    return folded


def timeline_of(
    slot: Slot,
    rows: Sequence[Row],
    ends: Callable[[Row], tuple[str, str | None]],
    as_assertion: Callable[[Row, Any], Assertion] = slots.as_assertion,
) -> list[tuple[Interval, FactVersion]]:
    """Folds a slot, and gives each interval as the row that stores it."""

    def target(row: Row) -> Any:
        # Both directions of a symmetric relation share one slot, and so one target.
        return (ends(row)[1] and (slot.object or ends(row)[1])) if slot.is_edge else row.value

    by_id = {row.id: row for row in rows}
    timeline = []
    most_items = _MOST_SENTENCES if slot.predicate == DESCRIPTION else None
    for interval in fold([as_assertion(row, target(row)) for row in rows], most_items):
        best = interval.best
        version: FactVersion = {
            "source": best.channel,
            "confidence": best.confidence,
            "valid_from": interval.start,
            "valid_to": interval.end,
            "evidence_ids": sorted(interval.evidence),
            "conflict_ids": sorted(interval.conflicts),
        }
        if slot.is_edge:
            evidence = [by_id[one] for one in interval.evidence]
            version["from_id"], version["to_id"] = ends(evidence[0])
            version["relation_type"] = slot.predicate
            version["label"] = ", ".join(dict.fromkeys(row.label for row in evidence if row.label)) or None
            documents = (row.document_id for row in sorted(evidence, key=lambda row: row.source_id))
            version["evidence_document_ids"] = list(dict.fromkeys(filter(None, documents)))
        else:
            version |= {"record_id": slot.subject, "name": slot.predicate, "value": interval.target}
        timeline.append((interval, version))
    return timeline


def compare(old: Iterable[FactVersion], new: Iterable[FactVersion], difference: Difference) -> None:
    """A row stays where its meaning is the same and it has lost no evidence."""
    by_start = {version["valid_from"]: version for version in old}
    for version in new:
        before = by_start.get(version["valid_from"])
        if (
            before
            and all(same(before.get(column), version.get(column)) for column in _MEANING)
            and all(set(before.get(column, ())) <= set(version.get(column, ())) for column in _GROWING)
        ):
            difference.kept.append((by_start.pop(version["valid_from"]), version))
        else:
            difference.opened.append(version)
    difference.closed += by_start.values()


def assign_edge_ids(
    opened: Iterable[FactVersion], earlier: Iterable[FactVersion], taken: Iterable[str] = ()
) -> None:
    """Gives each new edge row the id of the earlier row that it continues, or a new one."""

    def ends(version: FactVersion) -> tuple[str, ...]:
        return version["from_id"], version["relation_type"], version["to_id"]

    # From the closest likeness to the loosest. The third follows an edge through a merge.
    likenesses: tuple[Callable[[FactVersion], Iterable[Any]], ...] = (
        lambda version: [(ends(version), version["valid_from"])],
        lambda version: [(ends(version), one) for one in version["evidence_ids"]],
        lambda version: version["evidence_ids"],
        lambda version: [ends(version)],
    )
    waiting = [version for version in opened if table_of(version) == "edges"]
    earlier = [version for version in earlier if table_of(version) == "edges"]
    used = set(taken)
    for likeness in likenesses if earlier else ():
        ids = {
            mark: old["edge_id"] for old in earlier if old["edge_id"] not in used for mark in likeness(old)
        }
        for version in waiting:
            free = (ids[mark] for mark in likeness(version) if mark in ids and ids[mark] not in used)
            if "edge_id" not in version and (edge_id := next(free, None)):
                version["edge_id"] = edge_id
                used.add(edge_id)
    for version in waiting:
        version.setdefault("edge_id", new_id("edge"))


def grown(before: FactVersion, after: FactVersion) -> Mapping[str, Any]:
    return {column: after[column] for column in _GROWING if before.get(column) != after.get(column)}


def announce(tx: Transaction, closed: Sequence[FactVersion], opened: Sequence[FactVersion]) -> None:
    """Puts rows that went and rows that came into the change feed."""
    before = {version.get("edge_id") for version in closed}
    after = {version.get("edge_id") for version in opened}
    for version in (*closed, *opened):
        if table_of(version) == "property_values":
            tx.changed("record", version["record_id"])
            tx.described.add(version["record_id"])
        elif version["edge_id"] not in after:
            tx.changed("edge", version["edge_id"], "deleted")
            tx.loose.update((version["from_id"], version["to_id"]))
        else:
            tx.changed("edge", version["edge_id"], "updated" if version["edge_id"] in before else "created")


def _write(tx: Transaction, difference: Difference) -> None:
    for before, after in difference.kept:
        after["id"] = before["id"]
        if more := grown(before, after):
            tx.edit(table_of(before), before["id"], **more)
            tx.changed(
                *(("edge", before["edge_id"]) if "edge_id" in before else ("record", before["record_id"]))
            )
    for version in difference.closed:
        tx.edit(table_of(version), version["id"], recorded_to=tx.stamp)
    for version in difference.opened:
        version["id"] = tx.number()
        tx.add(table_of(version), **version, recorded_from=tx.stamp)
    announce(tx, difference.closed, difference.opened)
