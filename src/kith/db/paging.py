"""Cursors: the sort key of a page's last item, in a form that callers pass back."""

import base64
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from kith.errors import Invalid

T = TypeVar("T")

# The shape of a key that is a bigint.
NUMBER = "[0-9]{1,18}"


def after(cursor: str | None, shape: str = r"[^\0]*") -> str:
    """The key to continue after, which must match `shape`. It is empty on the first page."""
    try:
        key = base64.b64decode(cursor or "", altchars=b"-_", validate=True).decode()
    except ValueError:
        key = "\0"
    if key and not re.fullmatch(shape, key):
        raise Invalid("invalid_cursor", "The cursor is not one that this list gave out.")
    return key


def cut(rows: Sequence[T], limit: int, key: Callable[[T], str]) -> tuple[Sequence[T], str | None]:
    """Takes up to `limit + 1` rows, and gives the page and the cursor of the next one."""
    if len(rows) <= limit:
        return rows, None
    return rows[:limit], cursor_of(key(rows[limit - 1]))


def cursor_of(key: str) -> str:
    return base64.urlsafe_b64encode(key.encode()).decode()
