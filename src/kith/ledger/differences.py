"""Compares the stored rows of a slot with newly folded ones, and writes the difference."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from kith.domain.ids import new_id
from kith.domain.timeline import same
from kith.ledger.slots import FactVersion
from kith.ledger.transaction import Transaction


@dataclass
class Difference:
    # Each stored row that stays, beside its new form, which may have more evidence.
    kept: list[tuple[FactVersion, FactVersion]] = field(default_factory=list)
    closed: list[FactVersion] = field(default_factory=list)
    opened: list[FactVersion] = field(default_factory=list)


def compare(old: Iterable[FactVersion], new: Iterable[FactVersion], difference: Difference) -> bool:
    """Adds to the difference, and says whether a row was opened or closed."""
    by_start, opened = {version.valid_from: version for version in old}, len(difference.opened)
    for version in new:
        before = by_start.get(version.valid_from)
        if before and _continues(before, version):
            difference.kept.append((by_start.pop(version.valid_from), version))
        else:
            difference.opened.append(version)
    difference.closed += by_start.values()
    return bool(by_start) or len(difference.opened) > opened


def _continues(before: FactVersion, after: FactVersion) -> bool:
    """A row stays where its meaning is the same and it has lost no evidence. Otherwise a new version follows."""
    return (
        (before.subject_id, before.object_id, before.label)
        == (after.subject_id, after.object_id, after.label)
        and (before.valid_to, before.channel, before.confidence)
        == (after.valid_to, after.channel, after.confidence)
        and same(before.value, after.value)
        and set(before.evidence_ids) <= set(after.evidence_ids)
        and set(before.conflict_ids) <= set(after.conflict_ids)
        and set(before.document_ids) <= set(after.document_ids)
    )


def assign_edge_ids(difference: Difference, former: Iterable[FactVersion]) -> None:
    """Gives each opened edge row the id of the closed or `former` row that it continues, or else a new one."""

    def ends(version: FactVersion) -> Hashable:
        return version.subject_id, version.predicate, version.object_id

    # The ways to match a row, from the strictest to the loosest. The third follows an edge through a merge.
    matchers: tuple[Callable[[FactVersion], Iterable[Hashable]], ...] = (
        lambda version: [(ends(version), version.valid_from)],
        lambda version: [(ends(version), assertion_id) for assertion_id in version.evidence_ids],
        lambda version: version.evidence_ids,
        lambda version: [ends(version)],
    )
    earlier = [*former, *difference.closed]
    used = {before.edge_id for before, _ in difference.kept}
    for keys_of in matchers if earlier else ():
        ids = {key: old.edge_id for old in earlier if old.edge_id not in used for key in keys_of(old)}
        for version in difference.opened:
            free = (ids[key] for key in keys_of(version) if key in ids and ids[key] not in used)
            if not version.edge_id and (edge_id := next(free, None)):
                version.edge_id = edge_id
                used.add(edge_id)
    for version in difference.opened:
        version.edge_id = version.edge_id or new_id("edge")


def announce(tx: Transaction, difference: Difference) -> None:
    """Puts the rows that went and the rows that came into the change feed."""
    before = {version.edge_id for version in difference.closed}
    after = {version.edge_id for version in difference.opened}
    for version in (*difference.closed, *difference.opened):
        if not (version.edge_id and version.object_id):
            tx.record_changed(version.subject_id)
        elif version.edge_id not in after:
            tx.announce("edge", version.edge_id, "deleted")
            tx.maybe_unused.update((version.subject_id, version.object_id))
        else:
            tx.announce("edge", version.edge_id, "updated" if version.edge_id in before else "created")


def stage(tx: Transaction, difference: Difference) -> None:
    for before, after in difference.kept:
        after.id = before.id
        if (evidence := after.evidence_columns()) != before.evidence_columns():
            tx.update(before.table, before.id, **evidence)
            tx.announce("edge" if before.is_edge else "record", before.edge_id or before.subject_id)
    # Nobody has seen the rows from an earlier fold of this transaction, so history does not keep them.
    unseen = defaultdict(list)
    for version in difference.closed:
        if version.recorded_from == tx.now:
            unseen[version.table].append(version.id)
        else:
            tx.update(version.table, version.id, recorded_to=tx.now)
    for table, ids in unseen.items():
        tx.delete_stored(table, ids)
    for version in difference.opened:
        version.recorded_from = tx.now
        version.insert(tx)
    announce(tx, difference)
