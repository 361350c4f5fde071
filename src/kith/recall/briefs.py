"""What to know about a company before a call: its people, open deals, what is due, and the latest notes."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from kith.domain.identity.names import words
from kith.domain.registry import CONTACT, DEAL
from kith.domain.values import parse_time
from kith.recall import focus
from kith.records import listings, memories, records
from kith.records.reader import ScopeReader
from kith.schemas.memories import Memory
from kith.schemas.records import Record

_SHOWN_RECORDS = 25
_SHOWN_NOTES = 15
_SHOWN_DUE = 10
# Kith cannot know that a promise was kept, so one stays listed for a while after its day.
_OVERDUE = timedelta(days=14)
# Among the notes, a passage stands for its facts.
_NO_FACT_OF_A_SAVE = "(m.kind <> 'fact' OR s.kind = 'document')"
_CLOSED = frozenset(
    {"won", "lost", "closed", "closedwon", "closedlost", "cancelled", "canceled", "abandoned"}
)


class DueDate(NamedTuple):
    day: str
    record: Record
    property: str


class Brief(NamedTuple):
    # The most recently active first.
    people: list[Record]
    people_count: int
    # The soonest to close first.
    open_deals: list[Record]
    open_count: int
    closed_count: int
    dates: list[DueDate]
    # Texts that look ahead to a day, the soonest first.
    plans: list[Memory]
    notes: list[Memory]
    has_older_notes: bool


def of_company(reader: ScopeReader, company: Record) -> Brief:
    moment = reader.moment
    account, _ = focus.account_of(reader, company.record_id)
    members = reader.fetch(
        f"""SELECT r.id, r.type FROM records r WHERE scope_id = :scope AND id = ANY(CAST(:ids AS text[]))
            AND NOT {moment.archived("r.id")}
        ORDER BY (SELECT max(observed_at) FROM sources s WHERE {moment.belongs_to("s", "r.id")}
            AND kind = 'save' AND {memories.has_text("s", moment)} AND observed_at <= {moment.time})
            DESC NULLS LAST, r.name, r.id""",
        ids=account,
    )
    people = [row.id for row in members if row.type == CONTACT]
    shown = people[:_SHOWN_RECORDS]
    deals = [row.id for row in members if row.type == DEAL]
    loaded = records.load(reader.conn, reader.scope_id, [*shown, *deals], moment)
    open_deals = sorted(
        (loaded[deal] for deal in deals if _is_open(loaded[deal])),
        key=lambda deal: ("close_date" not in deal.properties, str(deal.properties.get("close_date"))),
    )
    now = moment.as_of or datetime.now(UTC)
    ids = [company.record_id, *(row.id for row in members)]
    notes = _texts(reader, ids, _NO_FACT_OF_A_SAVE, "s.observed_at DESC, s.id DESC, m.id", _SHOWN_NOTES + 1)
    # A period looks ahead if it began after the text, or if it is longer than a day and has not ended.
    due = f"""(SELECT min(ends_at) FROM memory_periods WHERE scope_id = :scope AND memory_id = m.id
        AND ends_at > {moment.time} - interval '{_OVERDUE.days} days'
        AND (starts_at > s.observed_at OR (ends_at > {moment.time} AND ends_at - starts_at > interval '1 day')))"""
    plans = _texts(reader, ids, f"{due} IS NOT NULL", f"{due}, m.id", 2 * _SHOWN_DUE)
    # A fact says what is due in fewer words than its passage.
    with_facts = {plan.save_id for plan in plans if plan.kind == "fact"}
    return Brief(
        people=listings.as_rows(reader, [loaded[person] for person in shown]),
        people_count=len(people),
        open_deals=listings.as_rows(reader, open_deals[:_SHOWN_RECORDS]),
        open_count=len(open_deals),
        closed_count=len(deals) - len(open_deals),
        dates=_dates([company, *open_deals], now)[:_SHOWN_DUE],
        plans=[plan for plan in plans if plan.kind == "fact" or plan.save_id not in with_facts][:_SHOWN_DUE],
        notes=notes[:_SHOWN_NOTES],
        has_older_notes=len(notes) > _SHOWN_NOTES,
    )


def _is_open(deal: Record) -> bool:
    state = words(f"{deal.properties.get('stage', '')} {deal.properties.get('status', '')}")
    return _CLOSED.isdisjoint(state) and str(deal.properties.get("is_closed")).lower() != "true"


def _dates(holders: list[Record], now: datetime) -> list[DueDate]:
    """The dates in properties that lie ahead. An open deal's close date is due however long ago it was."""
    found = []
    for record in holders:
        for name, value in record.properties.items():
            if isinstance(value, str) and value[4:5] == "-":
                with suppress(ValueError):
                    if parse_time(value, end=True) > now or (record.type, name) == (DEAL, "close_date"):
                        found.append(DueDate(parse_time(value).date().isoformat(), record, name))
    return sorted(found, key=lambda date: date.day)


def _texts(reader: ScopeReader, record_ids: list[str], test: str, order: str, limit: int) -> list[Memory]:
    """Current texts of the records, and those that name the first."""
    moment = reader.moment
    rows = reader.fetch(
        f"""SELECT * FROM (
            SELECT m.id, m.source_id, m.passage_id, m.retirement_toggles, {memories.columns("m", "s", moment)},
                row_number() OVER (ORDER BY {order}) AS place
            FROM ({memories.about(":company", moment)}
                UNION SELECT m.id FROM unnest(CAST(:ids AS text[])) AS record,
                    LATERAL ({focus.texts_of("record", moment)}) s,
                    LATERAL (SELECT id FROM memories WHERE scope_id = :scope AND source_id = s.source_id
                        AND kind <> 'section' OFFSET 0) m) found,
                LATERAL (SELECT * FROM memories WHERE scope_id = :scope AND id = found.memory_id LIMIT 1) m,
                LATERAL (SELECT * FROM sources s
                    WHERE scope_id = :scope AND id = m.source_id AND {moment.shows("m", "s")} LIMIT 1) s
            WHERE {test} ORDER BY place OFFSET 0) m
        WHERE NOT {memories.superseded("m", moment)} ORDER BY place LIMIT {limit}""",
        company=record_ids[0],
        ids=record_ids,
    )
    return [Memory.model_validate(row._asdict() | {"superseded": False}) for row in rows]
