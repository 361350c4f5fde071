"""Whether a call is tried again, and after how long."""

import random
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from kith.client.calls import Call

_PASSING = (429, 502, 503, 504)
_FIRST_PAUSE = 0.25
_LONGEST_BACKOFF = 8
# A server that asks for more patience than this is the caller's to deal with.
_LONGEST_PAUSE = 60


def pause_after(call: Call, response: httpx.Response | None, retried: int, retries: int) -> float | None:
    """Seconds until the next try, or None for no more. With no response, the connection failed."""
    if retried >= retries or (call.upload and not call.upload.seekable()):
        return None
    if response is not None and response.status_code not in _PASSING:
        return None
    backoff = min(_FIRST_PAUSE * 2.0 ** min(retried, 10), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
    asked = _seconds(response.headers.get("retry-after", "")) if response is not None else 0
    return max(backoff, asked) if asked <= _LONGEST_PAUSE else None


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        moment = parsedate_to_datetime(retry_after)
    except ValueError:
        return 0
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
