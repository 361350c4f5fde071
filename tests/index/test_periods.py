"""The dates in a text are indexed as the times that it tells of."""

from datetime import UTC, datetime

import pytest

from kith.db.migrate import migrate
from kith.db.sql import execute, fetch
from kith.domain.language.dates import question_periods
from tests.exports.test_export import exported, restore
from tests.harness.client import ok

INES = "ines@larkfield.example"
# A Monday.
SAID = "2026-12-28T10:00:00Z"
CASES = {
    "Dentist on Jan 12": ["2027-01-12 2027-01-13"],
    "Kick-off on 20 December": ["2026-12-20 2026-12-21"],
    "We met on Jan 12.": ["2026-01-12 2026-01-13"],
    "We moved the launch to 3 June.": ["2027-06-03 2027-06-04"],
    "She called last Friday.": ["2026-12-25 2026-12-26"],
    "The report is due Friday.": ["2027-01-01 2027-01-02"],
    "Audit next week.": ["2027-01-04 2027-01-11"],
    "He joined in March 2023 and left two weeks ago.": ["2023-03-01 2023-04-01", "2026-12-14 2026-12-21"],
    "Her birthday is on 3 June.": ["2026-06-03 2026-06-04", "2027-06-03 2027-06-04"],
    "Ask April about the 2000 seats.": [],
    "It runs to 9999-12-31, or to 31 June.": [],
}
STORED = """
    SELECT text, to_char(starts_at AT TIME ZONE 'UTC', 'YYYY-MM-DD ')
        || to_char(ends_at AT TIME ZONE 'UTC', 'YYYY-MM-DD')
    FROM memory_periods p JOIN memories m ON (m.scope_id, m.id) = (p.scope_id, p.memory_id) ORDER BY starts_at
"""


def stored(server):
    with server.runtime.engine.connect() as conn:
        return sorted(tuple(row) for row in fetch(conn, STORED))


def test_saves_upgrades_and_restores_give_the_same_periods(start_server):
    server = start_server()
    api = server.org()
    api.batch([{"email": INES, "content": text, "timestamp": SAID} for text in CASES])
    api.settle()
    expected = sorted((text, period) for text, periods in CASES.items() for period in periods)
    assert stored(server) == expected
    with server.runtime.engine.begin() as conn:
        execute(conn, "DELETE FROM memory_periods")
        execute(conn, "UPDATE scopes SET data_version = 1")
    migrate(server.runtime.engine)
    assert stored(server) == expected
    ok(restore(server.org(), exported(api)))
    assert stored(server) == sorted(2 * expected)


def test_dates_count_from_the_writers_day_and_go_with_their_text(start_server):
    server = start_server()
    api = server.org()
    api.save(email=INES, content="Vet tomorrow.", timestamp="2026-12-28T22:00:00-08:00")
    assert stored(server) == [("Vet tomorrow.", "2026-12-29 2026-12-30")]
    (memory,) = api.read(f"/v1/records/{INES}/memories")["items"]
    ok(api.delete(f"/v1/memories/{memory['memoryId']}"))
    assert stored(server) == []


@pytest.mark.parametrize(
    ("question", "first"),
    [
        ("What is coming up?", "2026-12-28"),
        ("Any upcoming renewals?", "2026-12-28"),
        ("What is due soon?", "2026-12-28"),
        ("What's coming up in January?", "2027-01-01"),
        ("What is due next week?", "2027-01-04"),
        ("What was due?", None),
        ("Is the delay due to customs?", None),
    ],
)
def test_a_question_about_the_future_has_a_coming_period(question, first):
    periods = question_periods(question, datetime(2026, 12, 28, 10, tzinfo=UTC))
    assert (str(periods[0].start.date()) if periods else None) == first
