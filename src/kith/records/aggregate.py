"""Counts and totals of records, by group.

Postgres adds up the records that have exactly the same values. Those subtotals are then joined here, where two
spellings become one group, and where it shows whether there is more than one currency.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, time
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from kith.db.comparable import fold_value, folded_of, number_of, text_of, time_of
from kith.db.sql import Row, as_json
from kith.errors import Invalid
from kith.records.evidence import summary
from kith.records.properties import ACTIVITIES, DERIVED
from kith.records.reader import ScopeReader, read_scope
from kith.records.selection import Selection
from kith.runtime import Caller, Runtime
from kith.schemas.search import Aggregate, Group, Grouping, Groups, Metric

MAX_GROUPS = 10_000
_MAX_SUBTOTALS = 5 * MAX_GROUPS
_CURRENCY = "currency"
_PERIODS = {"month": "YYYY-MM", "quarter": 'YYYY-"Q"Q', "year": "YYYY"}


class _Figures(NamedTuple):
    """What one subtotal's records have of one property."""

    own_currency: str | None
    record_currency: str | None
    numbers: int
    total: Decimal | None
    least: Decimal | None
    most: Decimal | None
    first: datetime | None
    last: datetime | None

    @property
    def currency(self) -> str | None:
        codes = ((code or "").strip().upper() for code in (self.own_currency, self.record_currency))
        return next(filter(None, codes), None)


class _Subtotal(NamedTuple):
    group: dict[str, Any]
    records: int
    figures: dict[str, _Figures]


def aggregate(rt: Runtime, caller: Caller, request: Aggregate) -> Groups:
    with read_scope(rt, caller, request) as reader:
        subtotals = _SubtotalsQuery(reader, request).run()
    _split_by_currency(subtotals)
    groups: dict[tuple[Any, ...], list[_Subtotal]] = defaultdict(list)
    for subtotal in subtotals:
        groups[tuple(map(_rank, subtotal.group.values()))].append(subtotal)
    if len(groups) > MAX_GROUPS:
        raise _too_many_groups()
    if not (groups or request.group_by):
        return Groups(items=[Group(group={}, count=0, metrics=dict.fromkeys(request.metrics))])
    return Groups(items=[_group(alike, request) for _, alike in sorted(groups.items())])


def _group(subtotals: Sequence[_Subtotal], request: Aggregate) -> Group:
    """It takes the spelling that most of its records have."""
    largest = max(subtotals, key=lambda subtotal: (subtotal.records, as_json(subtotal.group)))
    return Group(
        group=largest.group,
        count=sum(subtotal.records for subtotal in subtotals),
        metrics={
            name: _measure(metric, [subtotal.figures[metric.property] for subtotal in subtotals])
            for name, metric in request.metrics.items()
        },
    )


class _SubtotalsQuery:
    def __init__(self, reader: ScopeReader, request: Aggregate) -> None:
        self._reader, self._request = reader, request
        self._selection = Selection(reader, request)
        self._properties = self._selection.properties
        # The stored properties that are read, all in one pass over the index.
        self._stored: list[str] = []
        self._joins: list[str] = []

    def run(self) -> list[_Subtotal]:
        groupings = {by.label or by.property or by.relation_type or "": by for by in self._request.group_by}
        if len(groupings) < len(self._request.group_by):
            raise Invalid("invalid_group", "groupBy: two entries have one name. Give one of them a label.")
        keys = [self._key(grouping) for grouping in groupings.values()]
        shown = [
            summary(f"key_{at}", self._reader.moment) if grouping.relation_type else f"key_{at}"
            for at, grouping in enumerate(groupings.values())
        ]
        for metric in self._request.metrics.values():
            self._check(metric)
        measured = list(dict.fromkeys(metric.property for metric in self._request.metrics.values()))
        inputs, figures = [], []
        for at, name in enumerate(measured):
            inputs += self._inputs(name, at)
            for currency in self._currencies(name):
                figures.append(f"key_{len(keys)}")
                keys.append(currency)
            figures += self._aggregates(name, at)
        columns = [f"{key} AS key_{at}" for at, key in enumerate(keys)]
        rows = self._reader.fetch(
            f"""WITH selected AS (
                SELECT r.scope_id, r.id, r.name FROM {self._selection.table} WHERE {self._selection.test}
                ORDER BY r.id)
            SELECT {", ".join(["count(*)", *shown, *figures])} FROM (
                SELECT {", ".join(columns + inputs)}
                FROM selected r {self._stored_values()} {" ".join(self._joins)} OFFSET 0) matches
            GROUP BY {", ".join(f"key_{at}" for at in range(len(keys))) or "()"} LIMIT {_MAX_SUBTOTALS + 1}""",
            **self._selection.params,
        )
        if len(rows) > _MAX_SUBTOTALS:
            raise _too_many_groups()
        return [_subtotal(row, list(groupings), measured) for row in rows]

    def _inputs(self, name: str, at: int) -> list[str]:
        """A measured property's value as a number and as a time. A form that its type rules out is null."""
        value, kind = self._value(name), self._properties.type_of(name)
        number = "CAST(NULL AS numeric)" if kind == "date" else _number(value)
        instant = "CAST(NULL AS timestamptz)" if kind == "number" else time_of(value)
        return [f"{number} AS number_{at}", f"{instant} AS time_{at}"]

    def _currencies(self, name: str) -> list[str]:
        """The property's own currency and the record's. The records are grouped by them too."""
        if self._properties.type_of(name) == "date":
            return ["CAST(NULL AS text)"] * 2
        return [_text(self._value(code)) for code in (f"{name}_{_CURRENCY}", _CURRENCY)]

    def _aggregates(self, name: str, at: int) -> list[str]:
        """The fields of `_Figures` from `numbers` on."""
        ops = {metric.op for metric in self._request.metrics.values() if metric.property == name}
        ends = [
            f"{op}({form}_{at})" if op in ops else "NULL"
            for form in ("number", "time")
            for op in ("min", "max")
        ]
        return [f"count(number_{at})", f"sum(number_{at})", *ends]

    def _check(self, metric: Metric) -> None:
        name, kind = metric.property, self._properties.type_of(metric.property)
        allowed = ("number", "date") if metric.op in ("min", "max") else ("number",)
        if kind and kind not in allowed:
            detail = f"metrics: {metric.op} needs a {' or a '.join(allowed)}, and {name} has the type {kind}."
            raise Invalid("invalid_metric", detail, property=name)

    def _value(self, name: str) -> str:
        """SQL for the record's one value, as JSON."""
        if name in DERIVED:
            return self._join(f"SELECT p.value FROM {self._properties.values_of(name)} LIMIT 1")
        if name not in self._stored:
            self._stored.append(name)
        return f"stored.value_{self._stored.index(name)}"

    def _stored_values(self) -> str:
        """The index walks through the sorted ids, so one plan serves a few records and a whole scope.

        A left join would give the same rows, but only a full join can never be planned as a nested loop.
        """
        if not self._stored:
            return ""
        names = [self._selection.params.bind(name, "text") for name in self._stored]
        values = (
            f"any_value(value) FILTER (WHERE name = {name}) AS value_{at}" for at, name in enumerate(names)
        )
        return f"""FULL JOIN (SELECT record_id, {", ".join(values)} FROM property_values p
            WHERE scope_id = :scope AND record_id = ANY(ARRAY(SELECT id FROM selected))
                AND name IN ({", ".join(names)}) AND {self._reader.moment.holds("p")}
            GROUP BY record_id) stored ON stored.record_id = r.id"""

    def _join(self, values: str) -> str:
        """The record is repeated for each row of `values`, and has a null if there is none."""
        alias = f"joined_{len(self._joins)}"
        self._joins.append(f"LEFT JOIN LATERAL ({values}) {alias} (value) ON TRUE")
        return f"{alias}.value"

    def _key(self, grouping: Grouping) -> str:
        if grouping.relation_type:
            ends = self._selection.far_ends(grouping.relation_type, grouping.direction, grouping.type)
            return self._join(f"SELECT DISTINCT id FROM ({ends}) ends")
        name = grouping.property or ""
        kind = self._properties.type_of(name)
        if grouping.interval:
            if kind not in ("date", None):
                detail = f"groupBy: a {grouping.interval} needs a date, and {name} has the type {kind}."
                raise Invalid("invalid_group", detail, property=name)
            return f"to_char({time_of(self._value(name))}, '{_PERIODS[grouping.interval]}')"
        if kind not in ("list", None) and name not in DERIVED:
            return self._value(name)
        return self._join(
            f"""SELECT DISTINCT ON ({text_of("member.folded")}) member.value FROM {self._properties.values_of(name)},
                ROWS FROM (jsonb_path_query(p.value, 'lax $[*]'), jsonb_path_query({folded_of("p.")}, 'lax $[*]'))
                    AS member (value, folded) WHERE jsonb_typeof(member.value) <> 'null'"""
        )


def _text(value: str) -> str:
    return f"""({value} #>> '{{}}') COLLATE "C\""""


def _number(value: str) -> str:
    """A JSON number is cast directly. `number_of` goes through text, because it must match an index."""
    return f"CASE WHEN jsonb_typeof({value}) = 'number' THEN CAST({value} AS numeric) ELSE {number_of(value)} END"


def _subtotal(row: Row, labels: Sequence[str], measured: Sequence[str]) -> _Subtotal:
    cells = iter(row[1:])
    group = {label: next(cells) for label in labels}
    figures = {name: _Figures._make(next(cells) for _ in _Figures._fields) for name in measured}
    return _Subtotal(group, row[0], figures)


def _too_many_groups() -> Invalid:
    detail = f"There are more than {MAX_GROUPS:,} groups. Add a filter, or group by something coarser."
    return Invalid("too_many_groups", detail)


def _split_by_currency(subtotals: Sequence[_Subtotal]) -> None:
    """Adds a property's currency to the groups if its numbers have more than one. No currency counts as one."""
    for name in subtotals[0].figures if subtotals else ():
        figures = [subtotal.figures[name] for subtotal in subtotals]
        if len({figure.currency for figure in figures if figure.numbers}) > 1:
            label = f"{name}_{_CURRENCY}" if any(figure.own_currency for figure in figures) else _CURRENCY
            for subtotal, figure in zip(subtotals, figures, strict=True):
                subtotal.group[label] = figure.currency


def _rank(value: Any) -> tuple[Any, ...]:
    """Equal for values that are one group. Numbers sort first, then text, then records by name, and null last."""
    if value is None:
        return (3,)
    if isinstance(value, dict):
        return (2, fold_value(str(value.get("name") or "")), as_json(value))
    if type(value) in (int, float):
        return (0, value)
    return (1, fold_value(value if isinstance(value, str) else as_json(value)))


def _measure(metric: Metric, figures: Sequence[_Figures]) -> int | float | str | None:
    pick = min if metric.op == "min" else max
    if numbers := sum(figure.numbers for figure in figures):
        if metric.op in ("sum", "avg"):
            exact = sum((Fraction(figure.total or 0) for figure in figures), Fraction())
            exact /= numbers if metric.op == "avg" else 1
        else:
            exact = Fraction(
                pick(end for figure in figures for end in (figure.least, figure.most) if end is not None)
            )
        # From this size on, a float has no fraction either.
        return round(exact) if exact.denominator == 1 or abs(exact) >= 2**53 else float(exact)
    times = [end for figure in figures for end in (figure.first, figure.last) if end]
    if not times or metric.op in ("sum", "avg"):
        return None
    found = pick(times).astimezone(UTC)
    is_day = found.time() == time() and metric.property not in ACTIVITIES
    return found.date().isoformat() if is_day else found.isoformat().replace("+00:00", "Z")
