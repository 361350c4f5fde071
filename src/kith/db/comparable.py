"""The forms in which search compares a JSON value. An index serves only a query that spells its form alike.

Python does the folding, because what Postgres can fold depends on its locale, version and extensions. A row holds
a `folded` copy of its value unless lowering A to Z is all that it takes, which the collation "C" does anywhere.
"""

from typing import Any

from kith.db.sql import as_json
from kith.domain.language.folding import fold

# An index entry has a size limit, so it holds only the start of a text.
PREFIX = 100


def fold_value(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: fold_value(item) for name, item in value.items()}
    if isinstance(value, list):
        return [fold_value(item) for item in value]
    return fold(value) if isinstance(value, str) else value


def folded_copy(value: Any) -> Any:
    """What the column `folded` holds beside this value. Most values need no copy, and get None."""
    written = value if isinstance(value, str) else as_json(value)
    if written.isascii() and "`" not in written:
        return None
    copy = fold_value(value)
    return None if copy == value else copy


def may_have_copy(text: str) -> str:
    return f"(octet_length({text}) > length({text}) OR strpos({text}, '`') > 0)"


def folded_of(row: str = "") -> str:
    """A row's value as `text_of`, `prefix_of` and `members_of` need it. `row` is an alias with its point."""
    return f"coalesce({row}folded, {row}value)"


def text_of(value: str) -> str:
    return f"""lower(({value} #>> '{{}}') COLLATE "C")"""


def prefix_of(value: str) -> str:
    return f"""lower(left({value} #>> '{{}}', {PREFIX}) COLLATE "C")"""


def number_of(value: str) -> str:
    """Digits in a text count too: they were saved before the schema called the property a number."""
    written = f"({value} #>> '{{}}')"
    return (
        f"(CASE WHEN jsonb_typeof({value}) = 'number' OR (octet_length({written}) < 40"
        f" AND {written} ~ '^-?[0-9]+([.][0-9]+)?$') THEN CAST({written} AS numeric) END)"
    )


def time_of(value: str) -> str:
    written = f"({value} #>> '{{}}')"
    return (
        f"(CASE WHEN {written} ~ '^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}' AND pg_input_is_valid({written}, 'timestamptz')"
        f" THEN CAST({written} AS timestamptz) END)"
    )


def members_of(scope_id: str, name: str, value: str) -> str:
    """A list under a key that is its scope's and its property's own. The index hashes each member with that key."""
    key = f"CAST({scope_id} AS text) || md5({name})"
    return f"""CAST('{{"' || {key} || '": ' || lower(CAST({value} AS text) COLLATE "C") || '}}' AS jsonb)"""
