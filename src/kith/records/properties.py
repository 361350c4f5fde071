"""SQL for the values of a record's properties, including those derived from its keys and its activity.

The record always has the alias `r`, and the row of a value has the alias `p`.
"""

from typing import Any

from kith.db.comparable import folded_of, may_have_copy, number_of, prefix_of, text_of, time_of
from kith.domain.registry import Property
from kith.records.evidence import name_of
from kith.records.memories import has_text
from kith.records.mentions import unreplaced
from kith.records.moment import Moment
from kith.records.reader import ScopeReader

NAME = "name"
LAST_ACTIVITY = "last_activity"
ACCOUNT_ACTIVITY = "account_activity"
ACTIVITIES = (LAST_ACTIVITY, ACCOUNT_ACTIVITY)
# A record's keys of these kinds count as values of the property of that name.
KEY_KINDS = ("email", "phone", "websiteUrl", "linkedinUrl")
# The values of these are not all rows of `property_values`, so its indexes do not find them.
DERIVED = (NAME, *KEY_KINDS, *ACTIVITIES)

# The forms in which the value `p` is compared.
AS_FOLDED = folded_of("p.")
AS_TEXT, AS_PREFIX = text_of(AS_FOLDED), prefix_of(AS_FOLDED)
AS_NUMBER, AS_TIME = number_of("p.value"), time_of("p.value")
_SORT_FORMS = {"text": AS_PREFIX, "number": AS_NUMBER, "date": f"extract(epoch FROM {AS_TIME})"}


class Parameters(dict[str, Any]):
    """The parameters of a query that is built from parts."""

    def bind(self, value: Any, sql_type: str) -> str:
        name = f"given_{len(self)}"
        self[name] = value
        return f"CAST(:{name} AS {sql_type})"


def account(moment: Moment) -> str:
    """SQL for a table `member`: the record, its company and contacts, and their people and deals."""
    ties = f"""FROM edges e WHERE e.scope_id = :scope AND e.relation_type IN ('works_at', 'deal_with')
        AND {moment.holds("e")}"""
    return f"""(SELECT DISTINCT tied.id
        FROM (SELECT r.id UNION SELECT e.to_id {ties} AND e.from_id = r.id) account,
            LATERAL (SELECT account.id UNION SELECT e.from_id {ties} AND e.to_id = account.id) tied) tied,
        LATERAL (SELECT * FROM records WHERE scope_id = :scope AND id = tied.id LIMIT 1) member"""


class Properties:
    """The properties of one record type, or of all. A query that uses their SQL also passes `params`."""

    def __init__(self, reader: ScopeReader, record_type: str | None = None) -> None:
        self.params = Parameters()
        self._moment = reader.moment
        self._schemas = [
            schema for name, schema in reader.registry.properties.items() if record_type in (name, None)
        ]

    def is_defined(self, name: str) -> bool:
        return name in DERIVED or any(name in schema for schema in self._schemas)

    def schema_of(self, name: str) -> Property | None:
        """None also where the record types that are searched disagree about it."""
        if name in ACTIVITIES:
            return Property(value_type="date")
        found = [schema[name] for schema in self._schemas if name in schema]
        if name == NAME or (name in KEY_KINDS and not found):
            return Property()
        return found[0] if len({(schema.value_type, *schema.options) for schema in found}) == 1 else None

    def type_of(self, name: str) -> str | None:
        schema = self.schema_of(name)
        return schema.value_type if schema else None

    def sort_key(self, name: str, form: str) -> str:
        """SQL that sorts the record's value as a text, number or date, or is null. Of several keys, the least."""
        values = self.values_of(name)
        if name in KEY_KINDS:
            values = f"(SELECT * FROM {values} ORDER BY {AS_TEXT} LIMIT 1) p"
        return f"(SELECT {_SORT_FORMS[form]} FROM {values})"

    def values_of(self, name: str) -> str:
        """SQL for a table `p` of the record's values. Only a kind of key has more than one row."""
        held = self._moment.identifies("i", "r.id")
        if name == NAME:
            return f"""(SELECT r.scope_id, '{NAME}' AS name, to_jsonb(shown) AS value,
                    CASE WHEN {may_have_copy("shown")} THEN (
                        SELECT to_jsonb(folded) FROM identities i WHERE {held} AND value = shown LIMIT 1) END AS folded
                FROM (SELECT {name_of("r", self._moment)} AS shown OFFSET 0) own
                WHERE shown IS NOT NULL OFFSET 0) p"""
        if name in ACTIVITIES:
            if name == LAST_ACTIVITY:
                latest = self._last_activity("r.id")
            else:
                latest = f"(SELECT max({self._last_activity('member.id')}) FROM {account(self._moment)})"
            return f"""(SELECT r.scope_id, '{name}' AS name, to_jsonb(at) AS value, CAST(NULL AS jsonb) AS folded
                FROM (SELECT {latest} AS at OFFSET 0) latest WHERE at IS NOT NULL OFFSET 0) p"""
        own = self._stored(name, "r.id")
        if name not in KEY_KINDS:
            return f"{own} p"
        return f"""({own} UNION ALL SELECT scope_id, '{name}', to_jsonb(value), to_jsonb(folded)
            FROM identities i WHERE {held} AND kind = '{name}') p"""

    def holders_of(self, name: str) -> str:
        """SQL for the `record_id` of each record that has this stored property."""
        return self.index_scan(name, f"{AS_PREFIX} IS NOT NULL")

    def index_scan(self, name: str, condition: str, *, on_list: bool = False) -> str:
        """SQL for the `record_id` of each stored value that meets a condition, which an index must serve."""
        # A list's index key includes the scope and name. Repeating them may make the planner scan the scope.
        own = "" if on_list else f"scope_id = :scope AND name = {self.params.bind(name, 'text')} AND"
        return f"""SELECT record_id FROM (SELECT * FROM property_values p WHERE {own} {condition} OFFSET 0) p
            WHERE scope_id = :scope AND {self._moment.holds("p")}"""

    def _stored(self, name: str, record_id: str) -> str:
        return f"""(SELECT scope_id, name, value, folded FROM property_values p WHERE scope_id = :scope
            AND record_id = {record_id} AND name = {self.params.bind(name, "text")}
            AND {self._moment.holds("p")} LIMIT 1)"""

    def _last_activity(self, record_id: str) -> str:
        """A stored property of that name counts too, because a CRM may know of activity whose text Kith lacks."""
        stored, moment = self._stored(LAST_ACTIVITY, record_id), self._moment
        happened = f"{has_text('s', moment)} AND s.content <> '' AND s.observed_at <= {moment.time}"
        return f"""greatest(
            (SELECT s.observed_at FROM sources s
                WHERE {moment.belongs_to("s", record_id)} AND s.kind = 'save' AND {happened}
                ORDER BY s.observed_at DESC LIMIT 1),
            (SELECT max(s.observed_at) FROM links l, LATERAL (
                    SELECT observed_at FROM sources s WHERE scope_id = :scope AND id = l.source_id AND {happened}
                    LIMIT 1) s
                WHERE {moment.belongs_to("l", record_id)} AND {moment.recorded("l")} AND {unreplaced("l", moment)}),
            (SELECT {AS_TIME} FROM {stored} p WHERE {AS_TIME} <= {moment.time}))"""
