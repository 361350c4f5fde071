"""The forms in which search compares a JSON value. An index serves only a query that spells its form alike."""

# An index entry has a size limit, so it holds only the start of a text.
PREFIX = 100


def text_of(value: str) -> str:
    return f"""lower({value} #>> '{{}}') COLLATE "C\""""


def prefix_of(value: str) -> str:
    return f"""lower(left({value} #>> '{{}}', {PREFIX})) COLLATE "C\""""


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
    return f"""CAST('{{"' || {key} || '": ' || lower(CAST({value} AS text)) || '}}' AS jsonb)"""
