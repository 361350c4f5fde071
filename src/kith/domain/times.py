"""Times as callers write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

_BARE_DATE = re.compile(r"\d{4}-\d{2}-\d{2}")
# Leaves room to shift any accepted time by a zone or a day.
_YEARS = range(2, 9999)


def parse_time(value: object, *, end: bool = False) -> datetime:
    """Reads RFC 3339. A bare date or a time with no zone is UTC, and a bare end date includes its day."""
    moment = value if isinstance(value, datetime) else _read(value)
    if moment.year not in _YEARS:
        raise ValueError(f"the year must be from {_YEARS[0]} to {_YEARS[-1]}")
    if end and isinstance(value, str) and _BARE_DATE.fullmatch(value.strip()):
        moment += timedelta(days=1)
    offset = moment.utcoffset()
    if offset is None:
        return moment.replace(tzinfo=UTC)
    # Postgres takes no offset beyond this, and no place on earth has one.
    if abs(offset) > timedelta(hours=15):
        raise ValueError("the offset from UTC must be at most 15 hours")
    return moment


def _read(value: object) -> datetime:
    if isinstance(value, str) and _BARE_DATE.match(value):
        with suppress(ValueError):
            return datetime.fromisoformat(value.strip().upper())
    raise ValueError("expected an RFC 3339 time such as 2025-06-01T09:30:00Z, or a date such as 2025-06-01")
