"""A search's conditions on properties, as SQL."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from kith.db.comparable import PREFIX, fold_value, members_of, prefix_of, text_of
from kith.db.sql import as_json
from kith.domain.identity.keys import make_key, make_name
from kith.domain.language.folding import fold
from kith.domain.registry import COMPANY, Property
from kith.domain.values import parse_time, typed
from kith.errors import Invalid
from kith.records.properties import (
    ACTIVITIES,
    AS_FOLDED,
    AS_NUMBER,
    AS_PREFIX,
    AS_TEXT,
    AS_TIME,
    DERIVED,
    KEY_KINDS,
    NAME,
    Properties,
)
from kith.records.reader import ScopeReader
from kith.schemas.search import Condition

_SIGNS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_IS_LIST = "jsonb_typeof(p.value) = 'array'"
_IS_SCALAR = "jsonb_typeof(p.value) NOT IN ('array', 'object')"


class _Equality(NamedTuple):
    test: str
    # A condition that an index serves. It passes all that `test` does, and perhaps more.
    indexed: str
    on_list: bool = False


class Conditions:
    """`tests` decide whether the record `r` matches.

    Each of `index_scans()` is a query of record ids that an index serves, and that include all matches.
    """

    def __init__(self, reader: ScopeReader, properties: Properties) -> None:
        self._reader, self._properties, self._bind = reader, properties, properties.params.bind
        self.tests: list[str] = []
        self._scans: list[str] = []
        # Bounds on one property are read together, because a narrow range is two wide conditions.
        self._bounds: dict[tuple[str, str], list[str]] = defaultdict(list)

    def index_scans(self) -> list[str]:
        ranges = [
            self._properties.index_scan(name, " AND ".join(bounds))
            for (name, _), bounds in self._bounds.items()
        ]
        return self._scans + ranges

    def add_any(self, alternatives: Sequence[Sequence[Condition]]) -> None:
        """All the conditions of one alternative must hold."""
        tests, scans = [], []
        for alternative in alternatives:
            branch = Conditions(self._reader, self._properties)
            for condition in alternative:
                branch.add(condition, "anyOf")
            tests.append(f"({' AND '.join(branch.tests)})")
            scans += branch.index_scans()[:1]
        self.tests.append(f"({' OR '.join(tests)})")
        if len(scans) == len(alternatives):
            self._scans.append(" UNION ALL ".join(scans))

    def add(self, condition: Condition, field: str = "where") -> None:
        name, op = condition.property, condition.op
        try:
            test = self._test(condition)
        except ValueError as error:
            raise Invalid("invalid_condition", f"{field}: {name} {op}: {error}.", property=name) from None
        found = f"EXISTS (SELECT FROM {self._properties.values_of(name)} WHERE {test})"
        self.tests.append(f"NOT {found}" if op == "ne" or _tests_absence(condition) else found)

    def _test(self, condition: Condition) -> str:
        name, op, value = condition.property, condition.op, condition.value
        schema, kind = self._properties.schema_of(name), self._properties.type_of(name)
        if op == "exists":
            if not _tests_absence(condition):
                self._bound(name, AS_PREFIX, f"{AS_PREFIX} IS NOT NULL")
            return "TRUE"
        if value is None:
            raise ValueError("expected a value; the op exists finds records that have none")
        if isinstance(value, list) != (op == "in"):
            raise ValueError(
                "expected a list" if op == "in" else "expected one value; the op in takes a list"
            )
        if op in _SIGNS:
            return self._range(name, op, value, schema)
        if op == "contains" and kind != "list":
            if kind in ("number", "boolean", "date"):
                raise ValueError(f"a {kind} has no parts; contains is for text and lists")
            part = text_of(self._bind_folded(_coerced(value, Property())))
            self._bound(name, AS_PREFIX, f"{AS_PREFIX} IS NOT NULL")
            return f"({_IS_SCALAR} AND strpos({AS_TEXT}, {part}) > 0) OR {self._member(name, [value])}"
        return self._equality(
            name, value if isinstance(value, list) else [value], schema, is_negated=op == "ne"
        )

    def _equality(self, name: str, given: Sequence[Any], schema: Property | None, *, is_negated: bool) -> str:
        values = [_coerced(value, schema) for value in given]
        keys = self._keys(name, values)
        equalities = self._equalities(name, values + keys if name in KEY_KINDS else values)
        if not is_negated and name not in ACTIVITIES:
            scans = [
                self._properties.index_scan(name, way.indexed, on_list=way.on_list)
                for way in equalities
                if name != NAME
            ]
            if name in (NAME, *KEY_KINDS):
                scans.append(self._key_scan(name, keys))
            self._scans.append(" UNION ALL ".join(scans))
        return " OR ".join(f"({way.test})" for way in equalities)

    def _equalities(self, name: str, values: Sequence[Any]) -> list[_Equality]:
        """The ways in which the property can equal one of the values: as a date, number, text or list."""
        kind = self._properties.type_of(name)
        if kind == "date":
            spans = [_span(value) for value in values]
            starts, ends = (self._bind([span[at] for span in spans], "timestamptz[]") for at in (0, 1))
            test = f"""EXISTS (SELECT FROM unnest({starts}, {ends}) AS span (a, b)
                WHERE {AS_TIME} >= a AND {AS_TIME} < b)"""
            first = min((start for start, _ in spans), default=datetime.now(UTC))
            last = max((end for _, end in spans), default=first)
            return [_Equality(test, f"{self._day_bound(first, '>=')} AND {self._day_bound(last, '<')}")]
        numbers = [str(value) for value in values if type(value) in (int, float)]
        texts = [value for value in values if type(value) not in (int, float)]
        ways = []
        if numbers:
            test = f"{AS_NUMBER} = ANY({self._bind(numbers, 'numeric[]')})"
            ways.append(_Equality(test, f"{AS_NUMBER} IS NOT NULL AND {test}"))
        if texts or not numbers:
            given = f"jsonb_array_elements({self._bind_folded(texts)}) AS one"
            test = f"{_IS_SCALAR} AND {AS_TEXT} = ANY(ARRAY(SELECT {text_of('one')} FROM {given}))"
            indexed = f"{AS_PREFIX} IS NOT NULL AND {AS_PREFIX} = ANY(ARRAY(SELECT {prefix_of('one')} FROM {given}))"
            ways.append(_Equality(test, indexed))
        if kind in ("list", None):
            test = self._member(name, values)
            ways.append(_Equality(test, test, on_list=True))
        return ways

    def _member(self, name: str, values: Sequence[Any]) -> str:
        key = self._bind(name, "text")
        lists = self._bind_folded([[value] for value in values])
        scope = "CAST(:scope AS integer)"
        wanted = f"ARRAY(SELECT {members_of(scope, key, 'one')} FROM jsonb_array_elements({lists}) AS one)"
        return f"({_IS_LIST} AND {members_of('p.scope_id', 'p.name', AS_FOLDED)} @> ANY({wanted}))"

    def _range(self, name: str, op: str, value: Any, schema: Property | None) -> str:
        schema = schema or _inferred_schema(value)
        if schema.value_type in ("boolean", "list"):
            raise ValueError(f"a {schema.value_type} has no order")
        value, sign = _coerced(value, schema), _SIGNS[op]
        if schema.value_type == "number":
            test = f"{AS_NUMBER} {sign} {self._bind(str(value), 'numeric')}"
            self._bound(name, AS_NUMBER, f"{AS_NUMBER} IS NOT NULL AND {test}")
            return test
        if schema.value_type == "date":
            start, end = _span(value)
            edge, sign = (start if op in ("gte", "lt") else end), (">=" if sign[0] == ">" else "<")
            self._bound(name, AS_PREFIX, self._day_bound(edge, sign))
            return f"{AS_TIME} {sign} {self._bind(edge, 'timestamptz')}"
        given = self._bind_folded(value)
        self._bound(name, AS_PREFIX, f"{AS_PREFIX} {sign[0]}= {prefix_of(given)}")
        return f"{_IS_SCALAR} AND {AS_TEXT} {sign} {text_of(given)}"

    def _day_bound(self, edge: datetime, sign: str) -> str:
        """Times are indexed as text in their own zone, so the bound leaves a day to spare."""
        day = edge.astimezone(UTC).date() + timedelta(days=-1 if sign == ">=" else 2)
        return f"{AS_PREFIX} {sign} {self._bind(day.isoformat(), 'text')}"

    def _bound(self, name: str, form: str, bound: str) -> None:
        if name not in DERIVED:
            self._bounds[name, form].append(bound)

    def _bind_folded(self, value: Any) -> str:
        return self._bind(as_json(fold_value(value)), "jsonb")

    def _keys(self, name: str, values: Sequence[Any]) -> list[str]:
        if name == NAME:
            return sorted({make_name(value, kind).key for value in values for kind in (COMPANY, None)})
        keys = []
        for value in values if name in KEY_KINDS else ():
            # A value that is not a valid key may still be stored as a property.
            with suppress(Invalid):
                if key := make_key(name, str(value), region=self._reader.registry.settings.phone_region):
                    keys.append(fold(key.key))
        return keys

    def _key_scan(self, kind: str, keys: list[str]) -> str:
        return f"""SELECT {self._reader.moment.owner("i")}
            FROM unnest({self._bind(keys, "text[]")}) AS wanted, LATERAL (
            SELECT * FROM identities WHERE scope_id = :scope AND key = wanted AND kind = '{kind}'
            UNION ALL SELECT * FROM identities WHERE scope_id = :scope AND folded IS NOT NULL
                AND left(folded, {PREFIX}) = left(wanted, {PREFIX}) AND kind = '{kind}' OFFSET 0) i"""


def _tests_absence(condition: Condition) -> bool:
    if condition.op != "exists" or condition.value is None:
        return False
    return not _coerced(condition.value, Property(value_type="boolean"))


def _coerced(value: Any, schema: Property | None) -> Any:
    if schema and isinstance(value, str):
        wanted = fold(value).strip()
        value = next((option for option in schema.options if fold(option) == wanted), value)
    found = typed(value, schema)
    if found is None:
        raise ValueError("expected a value that is not empty")
    return found[0] if isinstance(found, list) else found


def _inferred_schema(value: Any) -> Property:
    """A property with no schema takes the type of the value that it is compared with."""
    for schema in (Property(value_type="number"), Property(value_type="date")):
        with suppress(ValueError):
            _coerced(value, schema)
            return schema
    return Property(value_type="boolean" if isinstance(value, bool) else "text")


def _span(value: str) -> tuple[datetime, datetime]:
    """A bare date is its whole day."""
    start = parse_time(value)
    return start, max(parse_time(value, end=True), start + timedelta(microseconds=1))
