"""The records that pass the filters of a search or a total, as SQL."""

from collections.abc import Mapping, Sequence
from typing import Any

from kith.domain.claims import ARCHIVED
from kith.errors import Invalid
from kith.records import mentions
from kith.records.conditions import Conditions
from kith.records.properties import Properties
from kith.records.reader import ScopeReader
from kith.records.related import ENDS, MAX_VISITS, Traversal
from kith.records.typed_text import TypedText
from kith.schemas.records import Direction
from kith.schemas.search import Filters

_FIRST_PROBE = 256
_PROBE_GROWTH = 4
_CANDIDATES = """unnest({ids}) AS candidate,
    LATERAL (SELECT * FROM records WHERE scope_id = :scope AND id = candidate LIMIT 1) r"""


class Selection:
    """The rows `r` of `table` that pass `test`. A query that uses them also passes `params`."""

    def __init__(self, reader: ScopeReader, filters: Filters) -> None:
        self._reader, moment = reader, reader.moment
        self.properties = Properties(reader, filters.type)
        self.params = params = self.properties.params
        conditions = Conditions(reader, self.properties)
        for condition in filters.where:
            conditions.add(condition)
        if filters.any_of:
            conditions.add_any(filters.any_of)
        tests = ["r.scope_id = :scope", moment.canonical("r"), *conditions.tests]
        for edge in filters.without_edges:
            tests.append(
                f"NOT EXISTS ({self.far_ends(edge.relation_type, edge.direction, edge.type)} OFFSET 0)"
            )
        if filters.is_stub is not None:
            tests.append(f"{moment.is_stub('r')} = {params.bind(filters.is_stub, 'boolean')}")
        scans = conditions.index_scans()
        text = (filters.text or "").strip()
        self.typed_text = TypedText(reader, params, text) if text else None
        if self.typed_text:
            tests.append(self.typed_text.test())
            scans += self.typed_text.index_scans()
        if filters.type:
            record_type = params.bind(filters.type, "text")
            tests.append(f"r.type = {record_type}")
            if scans:
                scans.append(
                    f"SELECT id FROM records WHERE scope_id = :scope AND type = {record_type} ORDER BY id"
                )
        candidates = _candidates(reader, scans, params, _related(reader, filters))
        if candidates is None:
            self.table = "records r"
            # One look-up table costs less than a probe for each record, and no plan can make it a nested loop.
            archived = f"""coalesce((SELECT jsonb_object_agg(record_id, TRUE)
                FROM ({self.properties.holders_of(ARCHIVED)}) archived) ? r.id, FALSE)"""
        else:
            archived = moment.archived("r.id")
            self.table = _CANDIDATES.format(ids=params.bind(sorted(candidates), "text[]"))
        self.test = " AND ".join(tests if filters.include_archived else [*tests, f"NOT {archived}"])

    def far_ends(self, relation_type: str, direction: Direction, record_type: str | None) -> str:
        """SQL for the `id` at the other end of each such edge of `r`."""
        relation = self._reader.relation_type(relation_type)
        bind = self.params.bind
        sides = " UNION ALL ".join(
            f"""SELECT e.{far} AS id FROM edges e WHERE e.scope_id = :scope AND e.{near} = r.id
                AND e.relation_type = {bind(relation_type, "text")} AND {self._reader.moment.holds("e")}"""
            for side, (near, far) in ENDS.items()
            if relation.symmetric or direction in (side, "both")
        )
        if record_type is None:
            return sides
        return f"""SELECT id FROM ({sides}) other
            WHERE (SELECT type FROM records WHERE scope_id = :scope AND id = other.id) = {bind(record_type, "text")}"""


def _related(reader: ScopeReader, filters: Filters) -> set[str] | None:
    """The records that `relatedTo` and `mentions` allow. None where the search has neither."""
    allowed = []
    for route in filters.related_to:
        ends = Traversal(reader, route.steps).ends(reader.find(route.from_), limit=MAX_VISITS + 1)
        allowed.append({end.record_id for end in ends})
        if len(allowed[-1]) > MAX_VISITS:
            raise Invalid("traversal_too_large", f"The steps reach more than {MAX_VISITS:,} records.")
    if filters.mentions is not None:
        allowed.append(set(mentions.by_owner(reader, filters.mentions)))
    return set.intersection(*allowed) if allowed else None


def _candidates(
    reader: ScopeReader, scans: Sequence[str], params: Mapping[str, Any], related: set[str] | None
) -> set[str] | None:
    """The records worth testing, or None for all.

    A generic plan cannot know which condition is the most selective. So each index scan is read up to a cap,
    which grows until one of them ends. The work is a small multiple of the shortest scan, in any size of scope.
    """
    probes = " UNION ALL ".join(
        f"(SELECT ARRAY(SELECT * FROM ({scan}) scan LIMIT :cap) AS ids OFFSET 0)" for scan in scans
    )
    sql = f"SELECT ids FROM ({probes}) probes WHERE cardinality(ids) < :cap"
    cap = _FIRST_PROBE
    while scans and (related is None or len(related) > cap):
        if ended := reader.fetch(sql, cap=cap, **params):
            found = set.intersection(*(set(row.ids) for row in ended))
            return found if related is None else found & related
        cap *= _PROBE_GROWTH
    return related
