"""What each tool takes. The docstrings and descriptions are what a model reads."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, WithJsonSchema, model_validator
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from kith.domain.registry import CONTACT, PropertyName, Word
from kith.errors import Invalid
from kith.orgs.registry import read_registry
from kith.runtime import Caller, Runtime
from kith.schemas.base import MAX_QUERY, MAX_RELATIONS, MAX_TEXT, Time
from kith.schemas.records import Direction
from kith.schemas.saves import Label, Tags

RecordRef = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
# A client that checks the format `date-time` would refuse a bare date.
Day = Annotated[Time, WithJsonSchema({"type": "string"})]

_REF = 'A record id, email, domain or full name, or "me" for the user.'
_AS_OF = "A date such as 2024-05-01, to see what was true then. Default: now."


class PlainSchema(GenerateJsonSchema):
    """Without titles and nulls, which cost tokens and which some model APIs refuse."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        if schema.get("default") in (None, [], {}):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class RecallArguments(Arguments):
    """Search memory with a question or keywords. Gives the memories, records, document passages and
    relationships that bear on it, best first, each with its date and [id]. Not every result is relevant."""

    query: str | None = Field(None, max_length=MAX_QUERY, description="A question or keywords.")
    about: RecordRef | None = Field(None, description=f"Search only what is saved on this record. {_REF}")
    as_of: Day | None = Field(None, description=_AS_OF)
    tags: Tags = Field([], description="Keep to texts that have one of these tags.")
    limit: int = Field(10, ge=1, le=100, description="The most results of each kind.")
    max_tokens: int = Field(2000, ge=200, le=50_000, description="The size of the result.")


class LookUp(Arguments):
    """Show one person, company or other record: its keys, properties, relationships and newest memories.
    To search by topic, or when unsure of the name, use recall."""

    record: RecordRef = Field(description=_REF)
    as_of: Day | None = Field(None, description=_AS_OF)


class Follow(Arguments):
    """List the records that a relation leads to, nearest first. Unlike recall, the list is complete.
    Who works at a company: start at it, relation works_at, direction in.
    Someone's chain of managers: relation reports_to, repeat true."""

    start: RecordRef = Field(description=_REF)
    relation: Label | None = Field(
        None, description="Such as works_at, reports_to, uses_vendor or customer_of. Default: any."
    )
    direction: Direction | None = Field(
        None,
        description="out: start is the subject. in: start is the object. Default: out, or both with no relation.",
    )
    repeat: bool = Field(False, description="Go on from each record reached, to the end of the chain.")
    as_of: Day | None = Field(None, description=_AS_OF)
    limit: int = Field(20, ge=1, le=100)
    cursor: str | None = Field(None, description="From the previous result, for its next page.")


class Remember(Arguments):
    """Save something worth knowing later, about the user or about a person, company or other thing.
    With no about, email or name it is saved on the user. Properties and relationships are also drawn from the
    text. When a fact changes, remember the new one: the old one stays as history."""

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
    properties: dict[PropertyName, Any] = Field(
        {}, max_length=1000, description='Known values, such as {"job_title": "CTO"}. null ends a value.'
    )
    relations: dict[Label, RecordRef | list[RecordRef]] = Field(
        {},
        description="Each relation's targets, named as in about, such as "
        '{"works_at": "larkfield.example", "colleague_of": ["me", "Marek Dunn"]}.',
    )
    when: Day | None = Field(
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

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if len(self.targets) > MAX_RELATIONS:
            raise ValueError(f"relations may have at most {MAX_RELATIONS} targets")
        if not ((self.text or "").strip() or self.properties or self.targets or self.email or self.name):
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
    when: Day | None = Field(None, description="When it was written, such as 2024-05-01. Default: now.")
    tags: Tags = Field([], description="Labels that recall can filter by.")


class Forget(Arguments):
    """Erase one thing for good, with all that was drawn from it. Use it when the user asks, or for something
    that was never true; for a fact that has changed, use remember. A record takes all its memories with it."""

    id: RecordRef = Field(
        description="The exact id of a memory, save, document, edge or record, from another tool's result. "
        "Never a name or an email."
    )


# A key and no name, so that the user's real name can be given at any time.
USER = f"{CONTACT}:kith:user"


def expand_user_ref(ref: str) -> str:
    return USER if ref.casefold() in ("me", "user", "the user") else ref


def check_relations(rt: Runtime, caller: Caller, names: Iterable[str]) -> None:
    types = read_registry(rt, caller).relation_types
    for name in names:
        if name not in types:
            raise Invalid(
                "unknown_relation_type",
                f"There is no relation type {name[:100]!r}. Use one of relationTypes.",
                relationTypes=sorted(types),
            )
