"""Public ids and digests."""

import hashlib
import secrets
import time
from typing import Any

import orjson


def new_id(prefix: str) -> str:
    """Starts with the time, so that new rows sit together in an index and lists come oldest first."""
    return f"{prefix}_{time.time_ns() // 1000:013x}{secrets.token_hex(5)}"


def digest(*parts: Any) -> str:
    return hashlib.blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=16).hexdigest()
