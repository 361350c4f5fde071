"""Counts the values in JSON before it is parsed. Parsed, each takes about a hundred bytes, however short it is."""

import numpy as np

_UNMARKED = bytes(set(range(256)) - set(b'",[{'))


def count_values(text: bytes) -> int:
    """The items of all lists and the members of all objects. An empty list or object counts as holding one."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    quotes = np.frombuffer(unescaped.translate(None, _UNMARKED), np.uint8) == ord('"')
    in_strings = np.logical_xor.accumulate(quotes)
    in_strings |= quotes
    return len(quotes) - int(np.count_nonzero(in_strings))


def has_more_values(text: bytes, limit: int) -> bool:
    return len(text) > limit and count_values(text) > limit
