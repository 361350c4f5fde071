"""The kinds of row in an export, and their fields. A file of any released version must still restore."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, create_model
from sqlalchemy import ARRAY, JSON, DateTime
from sqlalchemy.types import TypeEngine

from kith.db.tables import metadata


@dataclass(frozen=True)
class RowKind:
    table: str
    order: str
    # Fields that are stored in the column of the same name.
    stored: str
    # The other fields, each with its type and the SQL that gives it. In it, `t` is the table's row,
    # $1 the scope's id and $2 the org's registry version.
    computed: Mapping[str, tuple[Any, str]] = field(default_factory=dict)
    # Stored fields that version 1 of the format lacks. They are null until `ledger.upgrades` has run.
    since_version_2: str = ""

    @property
    def columns(self) -> list[str]:
        return self.stored.split() + self.since_version_2.split()


_FOLDED = "id source confidence valid_from valid_to recorded_from recorded_to evidence_ids conflict_ids"
# Searches meet vectors in this order, which decides between equal ones.
_BY_ARRIVAL = "embedder, dimensions, shelf, arrival"
_VECTOR = (str, "translate(encode(substring(halfvec_send(t.vector) FROM 5), 'base64'), chr(10), '')")
_TERMS = """(SELECT coalesce(json_object_agg(held.term, (
    SELECT frequency FROM postings
    WHERE scope_id = t.scope_id AND shelf = t.shelf AND term = held.term AND memory_id = t.memory_id)), '{}')
    FROM unnest(t.terms) AS held (term))"""

USAGE = RowKind("usage", "day, channel", "day channel calls input_tokens output_tokens cost_usd")
SCOPE = RowKind("scopes", "name", "name last_number has_text stamped_at created_at")

# What a scope holds. A kind comes after those that it refers to.
IN_SCOPE = {
    "record": RowKind(
        "records", "id", "id type name named_at owner_id recorded_at promoted_at removed_at canonical_id"
    ),
    "source": RowKind(
        "sources",
        "id",
        """id public_id kind record_id given_record_id external_id name type content speaker role
        conversation_id tags switches digest stated_digest text_digest observed_at dated utc_offset repeats
        text_repeats until recorded_at withdrawn_at""",
        # A registry's version number means nothing in another org.
        {"rules_current": (bool, "t.registry_version >= $2")},
        since_version_2="import_id import_row import_mark metadata has_pins",
    ),
    "merge": RowKind("merges", "id", "id record_id into_id merged_at undone_at source_id"),
    "dismissal": RowKind("dismissals", "first_id, second_id", "first_id second_id"),
    "identity": RowKind(
        "identities",
        "id",
        "id record_id given_record_id kind key short_key value recorded_at removed_at removed_by",
        since_version_2="folded",
    ),
    "identity_evidence": RowKind(
        "identity_evidence", "identity_id, source_id", "identity_id source_id names"
    ),
    "address_change": RowKind(
        "address_changes", "identity_id, recorded_at", "identity_id recorded_at is_current source_id"
    ),
    "tombstone": RowKind("tombstones", "mark", "mark number"),
    "named_place": RowKind("named_places", "erasure_id, id", "erasure_id id kind row_id"),
    "memory": RowKind(
        "memories",
        "id",
        "id public_id source_id kind passage_id heading text span_start span_end recorded_at",
        since_version_2="pin_toggles retirement_toggles",
    ),
    "contradiction": RowKind("contradictions", "memory_id, other_id", "memory_id other_id recorded_at"),
    "link": RowKind(
        "links", "source_id, given_record_id", "source_id given_record_id record_id channel recorded_at"
    ),
    "assertion": RowKind(
        "assertions",
        "id",
        """id source_id memory_id subject_id given_subject_id is_edge predicate object_id given_object_id value
        label stance channel stated via confidence valid_from valid_to quote recorded_at""",
        since_version_2="rule series last_source_id until dismissed_at",
    ),
    "edge": RowKind(
        "edges", "id", f"{_FOLDED} edge_id from_id relation_type to_id label evidence_document_ids"
    ),
    "property_value": RowKind(
        "property_values", "id", f"{_FOLDED} record_id name value", since_version_2="folded"
    ),
    "change": RowKind("changes", "id", "id entries recorded_at"),
    "job_step": RowKind(
        "job_steps",
        "job_id, queue",
        """job_id queue source_id text_source_id work lane status attempts failures due_at error result
        created_at finished_at""",
    ),
    "import": RowKind(
        "imports",
        "id",
        "id mapping headers row_count progress first_number created_at written_at",
        since_version_2="file_name latest_change extent undo_id",
    ),
    "import_sighting": RowKind("import_sightings", "import_id, number", "import_id number versions"),
    "import_part": RowKind(
        "import_parts", "import_id, number", "import_id number", {"content": (str, "CAST(t.content AS text)")}
    ),
    "imported_row": RowKind("imported_rows", "external_id", "external_id digest source_id"),
    "model_answer": RowKind("model_answers", "digest, source_id", "digest source_id answer"),
    "mention": RowKind("mentions", "key, memory_id", "key memory_id"),
    "keywords": RowKind(
        "memory_terms",
        "memory_id",
        "memory_id length",
        {
            "memory_kind": (str, "(SELECT kind FROM memories WHERE scope_id = $1 AND id = t.memory_id)"),
            "terms": (dict[str, Annotated[int, Field(ge=1)]], _TERMS),
        },
    ),
    "memory_vector": RowKind("memory_vectors", _BY_ARRIVAL, "memory_id shelf embedder", {"vector": _VECTOR}),
    "record_vector": RowKind(
        "record_vectors",
        _BY_ARRIVAL,
        "record_id digest shelf embedder",
        {
            "vector": _VECTOR,
            "terms": (
                list[str],
                "ARRAY(SELECT term FROM record_terms WHERE scope_id = $1 AND record_id = t.record_id ORDER BY 1)",
            ),
        },
    ),
}
KINDS = {"usage": USAGE, "scope": SCOPE, **IN_SCOPE}

# Tables and columns that no field holds, beside `scope_id` and `org_id`, and why nothing is lost.
LEFT_OUT = {
    "orgs": "The header has the registry. The name and the keys are the target's.",
    "api_keys": "Secrets.",
    "replies": "Kept only for a while, for retries of requests to the server that answered them.",
    "outages": "About the providers of the server that made the export.",
    "scopes.id": "The target hands out its own.",
    "scopes.data_version": "The version of the format.",
    "scopes.registry_version": "The target's.",
    "sources.registry_version": "Follows from rules_current.",
    "job_steps.lease": "A running step is queued again.",
    "job_steps.throttled_at": "It is about this server's quota.",
    "memory_terms.shelf": "Follows from memory_kind and the source's withdrawn_at.",
    "mentions.replaced": "Follows from the source's withdrawn_at.",
    "links.replaced": "Follows from the source's withdrawn_at.",
    "value_terms": "Built from property values.",
    "description_expiries": "Built from property values.",
    "memory_periods": "Built from memories.",
    "postings": "Built from keywords.",
    "term_counts": "Built from keywords.",
    "shelves": "Built from keywords.",
    "record_terms": "The terms of a record_vector.",
    "memory_vectors.dimensions": "The vector's length.",
    "record_vectors.dimensions": "The vector's length.",
    "memory_vectors.arrival": "The order of the lines.",
    "record_vectors.arrival": "The order of the lines.",
    "vector_indexes": "Built by an index step.",
    "scopes.compare_at": "A restored scope is compared for duplicates afresh.",
    "duplicate_progress": "A restored scope is compared for duplicates afresh.",
    "duplicate_backlog": "A restored scope is compared for duplicates afresh.",
    "duplicate_pairs": "Built from profiles.",
    "profiles": "Built from records.",
    "profile_counts": "Built from profiles.",
    "block_entries": "Built from profiles.",
}


def parse_row(kind: str, row: Any, version: int) -> dict[str, Any]:
    """Requires exactly the kind's fields, so that a row can name no other column, and no scope or org."""
    model = _model(kind)
    # Validation would hold an error in memory for each unknown field.
    if isinstance(row, dict) and len(row) > 2 * len(model.model_fields):
        raise ValueError("the row has fields that its kind lacks")
    if version == 1 and isinstance(row, dict):
        row = row | dict.fromkeys(KINDS[kind].since_version_2.split())
    parsed = dict(model.model_validate(row))
    if "vector" in parsed:
        halves = np.frombuffer(base64.b64decode(parsed["vector"], validate=True), ">f2")
        parsed["vector"] = halves.astype(np.float32)
    return parsed


@cache
def _model(name: str) -> type[BaseModel]:
    kind = KINDS[name]
    fields: dict[str, Any] = {key: annotation for key, (annotation, _) in kind.computed.items()}
    for column_name in kind.columns:
        column = metadata.tables[kind.table].columns[column_name]
        annotation = _python_type(column.type)
        fields[column_name] = annotation | None if column.nullable and annotation is not Any else annotation
    return create_model(name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)


def _python_type(stored: TypeEngine[Any]) -> Any:
    if isinstance(stored, ARRAY):
        return Annotated[list[_python_type(stored.item_type)], Field(fail_fast=True)]  # type: ignore[misc]
    if isinstance(stored, JSON):
        return Any
    return AwareDatetime if isinstance(stored, DateTime) else stored.python_type
