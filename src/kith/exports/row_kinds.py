"""The kinds of row in an export, and their fields. They are a promise: a released file must always restore."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field


@dataclass(frozen=True)
class Kind:
    table: str
    order: str
    # Fields that are stored in the column of the same name.
    stored: str
    # The other fields, each with its type and the SQL that gives it. The table's row is `t`.
    computed: Mapping[str, tuple[Any, str]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return self.stored.split()


_FOLDED = "id source confidence valid_from valid_to recorded_from recorded_to evidence_ids conflict_ids"
# Searches meet vectors in this order, which decides between equal ones.
_BY_ARRIVAL = "embedder, dimensions, shelf, arrival"
_VECTOR = (str, "translate(encode(substring(halfvec_send(t.vector) FROM 5), 'base64'), chr(10), '')")
_TERMS = """(SELECT coalesce(json_object_agg(held.term, (
    SELECT frequency FROM postings
    WHERE scope_id = t.scope_id AND shelf = t.shelf AND term = held.term AND memory_id = t.memory_id)), '{}')
    FROM unnest(t.terms) AS held (term))"""

USAGE = Kind("usage", "day, channel", "day channel calls input_tokens output_tokens cost_usd")
SCOPE = Kind("scopes", "name", "name last_number has_text stamped_at created_at")

# What a scope holds. A kind comes after those that it refers to.
IN_SCOPE = {
    "record": Kind(
        "records", "id", "id type name named_at owner_id recorded_at promoted_at removed_at canonical_id"
    ),
    "source": Kind(
        "sources",
        "id",
        """id public_id kind record_id given_record_id external_id name type content speaker role
        conversation_id tags switches digest stated_digest text_digest observed_at dated utc_offset repeats
        text_repeats until recorded_at withdrawn_at""",
        # A registry's version number means nothing in another org.
        {"rules_current": (bool, "t.registry_version >= $2")},
    ),
    "merge": Kind("merges", "id", "id record_id into_id merged_at undone_at source_id"),
    "dismissal": Kind("dismissals", "first_id, second_id", "first_id second_id"),
    "identity": Kind(
        "identities",
        "id",
        "id record_id given_record_id kind key short_key value recorded_at removed_at removed_by",
    ),
    "identity_evidence": Kind("identity_evidence", "identity_id, source_id", "identity_id source_id names"),
    "tombstone": Kind("tombstones", "mark", "mark number"),
    "memory": Kind(
        "memories",
        "id",
        "id public_id source_id kind passage_id heading text span_start span_end recorded_at",
    ),
    "contradiction": Kind("contradictions", "memory_id, other_id", "memory_id other_id recorded_at"),
    "link": Kind(
        "links", "source_id, given_record_id", "source_id given_record_id record_id channel recorded_at"
    ),
    "assertion": Kind(
        "assertions",
        "id",
        """id source_id memory_id subject_id given_subject_id is_edge predicate object_id given_object_id value
        label stance channel stated via confidence valid_from valid_to quote recorded_at""",
    ),
    "edge": Kind("edges", "id", f"{_FOLDED} edge_id from_id relation_type to_id label evidence_document_ids"),
    "property_value": Kind("property_values", "id", f"{_FOLDED} record_id name value"),
    "change": Kind("changes", "id", "id entries recorded_at"),
    "job_step": Kind(
        "job_steps",
        "job_id, queue",
        """job_id queue source_id text_source_id work lane status attempts failures due_at error result
        created_at finished_at""",
    ),
    "import": Kind(
        "imports", "id", "id mapping headers row_count progress first_number created_at written_at"
    ),
    "import_part": Kind(
        "import_parts", "import_id, number", "import_id number", {"content": (str, "CAST(t.content AS text)")}
    ),
    "imported_row": Kind("imported_rows", "external_id", "external_id digest source_id"),
    "model_answer": Kind("model_answers", "digest, source_id", "digest source_id answer"),
    "mention": Kind("mentions", "key, memory_id", "key memory_id"),
    "keywords": Kind(
        "memory_terms",
        "memory_id",
        "memory_id length",
        {
            "memory_kind": (str, "(SELECT kind FROM memories WHERE scope_id = $1 AND id = t.memory_id)"),
            "terms": (dict[str, Annotated[int, Field(ge=1)]], _TERMS),
        },
    ),
    "memory_vector": Kind("memory_vectors", _BY_ARRIVAL, "memory_id shelf embedder", {"vector": _VECTOR}),
    "record_vector": Kind(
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
    "scopes.id": "The target hands out its own.",
    "scopes.registry_version": "The target's.",
    "sources.registry_version": "Follows from rules_current.",
    "job_steps.lease": "A running step is queued again.",
    "memory_terms.shelf": "Follows from memory_kind.",
    "postings": "Built from keywords.",
    "term_counts": "Built from keywords.",
    "shelves": "Built from keywords.",
    "record_terms": "The terms of a record_vector.",
    "memory_vectors.dimensions": "The vector's length.",
    "record_vectors.dimensions": "The vector's length.",
    "memory_vectors.arrival": "The order of the lines.",
    "record_vectors.arrival": "The order of the lines.",
    "vector_indexes": "Built by an index step.",
}
