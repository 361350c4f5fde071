"""What each tool takes. The docstrings and descriptions are what a model reads."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, WithJsonSchema, model_validator

from kith.domain.identity.identifiers import own_id_prefix
from kith.domain.registry import PropertyName, Word
from kith.mcp.schemas import VALUE, Arguments, as_pairs, from_pairs
from kith.schemas.base import MAX_QUERY, MAX_RELATIONS, MAX_TEXT, Time
from kith.schemas.records import Direction
from kith.schemas.saves import Label, Tags

RecordRef = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
Properties = Annotated[
    dict[PropertyName, Any],
    Field(max_length=1000),
    BeforeValidator(lambda given: from_pairs(given, "name", "value", many=False)),
    as_pairs("name", "value", VALUE),
]
Relations = Annotated[
    dict[Label, RecordRef | list[RecordRef]],
    BeforeValidator(lambda given: from_pairs(given, "relation", "target", many=True)),
    as_pairs("relation", "target", {"type": "string"}),
]

_REF = 'A record id, email, domain or name, or "me" for the user.'
_AS_OF = "A date such as 2024-05-01, to see what was true then. Default: now."
_CURSOR = "From the previous result, for its next page."


class RecallArguments(Arguments):
    """Search memory with a question or keywords. Gives the memories, records, document passages and
    relationships that bear on it, best first, each with its date and [id]. Not every result is relevant."""

    query: str | None = Field(None, max_length=MAX_QUERY, description="A question or keywords.")
    about: RecordRef | None = Field(
        None, description=f"Keep to this record; for a company, also its people and deals. {_REF}"
    )
    as_of: Time | None = Field(None, description=_AS_OF)
    tags: Tags = Field([], description="Keep to texts that have one of these tags.")
    limit: int = Field(10, ge=1, le=100, description="The most results of each kind. Default: 10.")
    max_tokens: int = Field(2000, ge=200, le=50_000, description="The size of the result. Default: 2000.")


class LookUp(Arguments):
    """Show one person, company or other record: its keys, properties, relationships and newest memories.
    For a company it is a brief: people, open deals, what is due, latest notes. To search by topic, use recall."""

    record: RecordRef = Field(description=_REF)
    as_of: Time | None = Field(None, description=_AS_OF)


class Follow(Arguments):
    """List the records that a relation leads to, nearest first. Unlike recall, the list is complete.
    Who works at a company: start at it, relation works_at, direction in.
    Someone's chain of managers: relation reports_to, repeat true.
    How two records are connected: start and to."""

    start: RecordRef = Field(description=_REF)
    to: RecordRef | None = Field(
        None, description="Gives the shortest paths to this record, by any relation."
    )
    relation: Label | None = Field(
        None, description="Such as works_at, reports_to, uses_vendor or customer_of. Default: any."
    )
    direction: Direction | None = Field(
        None,
        description="out: start is the subject. in: start is the object. Default: out, or both with no relation.",
    )
    repeat: bool = Field(False, description="Go on from each record reached, to the end of the chain.")
    as_of: Time | None = Field(None, description=_AS_OF)
    limit: int = Field(20, ge=1, le=100)
    cursor: str | None = Field(None, description=_CURSOR)


class Where(Arguments):
    property: PropertyName = Field(
        description="A property, name, last_activity (date of its own newest note), or account_activity "
        "(also of notes on its company's people and deals; use it for quiet deals and accounts)."
    )
    op: Literal["eq", "ne", "gt", "gte", "lt", "lte", "in", "contains", "exists"] = "eq"
    value: Annotated[Any, WithJsonSchema(VALUE)] = Field(
        None, description="A list for in; a boolean for exists."
    )


class Related(Arguments):
    record: RecordRef = Field(description=_REF)
    relation: Label | None = Field(None, description="Default: any.")
    direction: Direction = Field(
        "both", description="out: record is the subject. in: the object. Default: both."
    )
    then: Label | None = Field(
        None, description="A second relation to follow from there, in either direction."
    )


class Without(Arguments):
    relation: Label
    direction: Direction = Field(
        "out", description="out, the default: the match is the subject. in: the object."
    )
    type: Word | None = Field(None, description="Of the record at the other end.")


class Total(Arguments):
    op: Literal["sum", "avg", "min", "max"] = "sum"
    property: PropertyName


def _as_lists(given: Any) -> Any:
    return (
        [item if isinstance(item, list) else [item] for item in given] if isinstance(given, list) else given
    )


class SearchArguments(Arguments):
    """Filter, sort, count and total records, such as deals or contacts. Unlike recall, it is exact and complete.
    Call it first with no arguments to see the types, properties, usual values and relations in use.
    What is only said in notes or chats is no property: use mentions, or recall."""

    type: Label | None = Field(None, description="Such as contact, company or deal.")
    where: list[Where] = Field([], description="All must hold. Case and accents are ignored.")
    any_of: Annotated[list[list[Where]], BeforeValidator(_as_lists)] = Field(
        [], description="Alternatives: all the conditions of one list must hold."
    )
    related_to: list[Related] = Field([], description="Keep to what these relations lead to from a record.")
    without: list[Without] = Field([], description="Keep to records that lack these relations.")
    mentions: RecordRef | None = Field(None, description="A name or phrase in its notes, or in its people's.")
    notes: bool = Field(False, description="Add the latest notes on each match, to judge where it stands.")
    skip_stubs: bool = Field(False, description="Leave out records that others only name.")
    sort: list[PropertyName] = Field(
        [], description='Properties. "-amount" is descending. Groups sort by a totalled one, or count.'
    )
    group_by: list[PropertyName] = Field(
        [],
        description='Count by a property, a relation, or a date\'s month, quarter or year: "close_date:month".',
    )
    totals: list[Total] = Field([], description="Over all matches, or each group. Currencies stay apart.")
    as_of: Time | None = Field(None, description=_AS_OF)
    limit: int = Field(25, ge=1, le=200, description="The most records or groups shown. Default: 25.")
    cursor: str | None = Field(None, description=_CURSOR)


class Remember(Arguments):
    """Save something worth knowing later, about the user or about a person, company or other thing.
    With no about, email or name it is saved on the user. Properties and relationships are also drawn from the
    text. When a fact changes, remember the new one: the old one stays as history.
    To pin or unpin a saved memory, give only its id in about, and pinned."""

    text: str | None = Field(
        None,
        max_length=MAX_TEXT,
        description='Statements that make sense alone. "I" means the one it is about; name everybody else.',
    )
    about: RecordRef | None = Field(None, description=f"{_REF} If nobody is known by it, a record is made.")
    email: RecordRef | None = Field(None, description="Their email, the surest way to tell people apart.")
    name: Label | None = Field(None, description="Their full name, which the record then shows.")
    type: Word | None = Field(
        None,
        description="contact, company, or another word such as project. Default: company for a domain, else contact.",
    )
    new: bool = Field(False, description="true if it is none of the known records with a similar name.")
    properties: Properties = Field(
        {}, description="Known values, such as job_title. An empty value ends one."
    )
    relations: Relations = Field({}, description="Such as works_at or reports_to. Name targets as in about.")
    replaces: list[RecordRef] = Field(
        [],
        max_length=100,
        description="To correct: ids of the memories and relationships that no longer hold.",
    )
    when: Time | None = Field(
        None, description="When it was said or became true, such as 2024-05-01. Default: now."
    )
    tags: Tags = Field([], description="Labels that recall can filter by.")
    pinned: bool | None = Field(
        None, description="true for a standing fact or rule that every recall about them must show."
    )

    @property
    def targets(self) -> list[tuple[str, str]]:
        return [
            (relation, ref)
            for relation, refs in self.relations.items()
            for ref in ([refs] if isinstance(refs, str) else refs)
        ]

    @property
    def states_something(self) -> bool:
        return bool(self.text or self.properties or self.targets or self.email or self.name)

    @property
    def memory_to_pin(self) -> str | None:
        is_text = own_id_prefix(self.about or "") in ("mem", "save")
        return self.about if is_text and self.pinned is not None and not self.states_something else None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if len(self.targets) > MAX_RELATIONS:
            raise ValueError(f"relations may have at most {MAX_RELATIONS} targets")
        if not (self.states_something or self.replaces or self.memory_to_pin):
            raise ValueError("give text, properties or relations to remember")
        return self


class SaveDocument(Arguments):
    """Store a longer text, such as a plan, a policy or meeting notes, so that recall finds its passages.
    It replaces any document of the same name."""

    name: Label = Field(description="A title that no other document has.")
    text: str = Field(max_length=MAX_TEXT, description="Markdown or plain text.")
    about: list[RecordRef] = Field(
        [], max_length=MAX_RELATIONS, description=f"Known records to link it to. {_REF}"
    )
    when: Time | None = Field(None, description="When it was written, such as 2024-05-01. Default: now.")
    tags: Tags = Field([], description="Labels that recall can filter by.")


class Forget(Arguments):
    """Erase one thing for good, with all that was drawn from it. Use it when the user asks, or for something
    that was never true; for a fact that has changed, use remember. A record takes all its memories with it."""

    id: RecordRef = Field(
        description="The exact id of a memory, save, document, edge or record, from another tool's result. "
        "Never a name or an email."
    )
