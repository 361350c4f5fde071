"""What an org configures: relation types, the property schema, rules and settings."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

CONTACT = "contact"
COMPANY = "company"
DEAL = "deal"

Word = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$", max_length=64)]
PropertyName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
IdentityKind = Literal["email", "websiteUrl", "phone", "linkedinUrl", "name", "customKey"]
ValueType = Literal["text", "number", "boolean", "date", "options", "list"]


class RegistryEntry(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="forbid", frozen=True)


class RelationType(RegistryEntry):
    description: str = Field("", max_length=2000)
    single_valued: bool = False
    symmetric: bool = False
    inverse: str | None = Field(None, max_length=200, description="A phrase that reads the edge backwards.")
    from_types: list[Word] = Field([], max_length=100, description="Empty allows every type.")
    to_types: list[Word] = Field([], max_length=100, description="Empty allows every type.")
    examples: list[Annotated[str, Field(max_length=500)]] = Field([], max_length=20)

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if self.single_valued and self.symmetric:
            raise ValueError("a relation type cannot be both singleValued and symmetric")
        return self

    def allows(self, from_type: str, to_type: str) -> bool:
        def fits(start: str, end: str) -> bool:
            return start in (self.from_types or [start]) and end in (self.to_types or [end])

        return fits(from_type, to_type) or (self.symmetric and fits(to_type, from_type))


class Property(RegistryEntry):
    value_type: ValueType = "text"
    options: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field([], max_length=1000)
    description: str = Field("", max_length=2000, description="Guides extraction.")

    @model_validator(mode="after")
    def _options_fit_the_type(self) -> Self:
        if self.value_type == "options" and not self.options:
            raise ValueError("the valueType options needs at least one entry in options")
        if self.options and self.value_type not in ("options", "list"):
            raise ValueError("options go only with the valueType options or list")
        return self


class Rule(RegistryEntry):
    record_type: Word
    property: PropertyName
    relation_type: Word
    to_entity_type: Word
    to_identity_kind: IdentityKind
    to_key_name: str | None = Field(
        None, max_length=100, description="The name of the custom key, for that kind."
    )

    @model_validator(mode="after")
    def _custom_keys_have_names(self) -> Self:
        name = (self.to_key_name or "").strip()
        if self.to_identity_kind == "customKey" and (not name or ":" in name):
            raise ValueError("the toIdentityKind customKey needs a toKeyName, with no colon in it")
        return self


class Switches(RegistryEntry):
    collection_graph: bool = False
    smart_graph: bool = False
    entity_graph: bool = False
    extract_entities: bool = False


class OrgSettings(RegistryEntry):
    defaults: Switches = Switches()
    phone_region: Annotated[str, StringConstraints(to_upper=True)] = Field(
        "US", description="The country of phone numbers that have no country code."
    )
    monthly_token_budget: int | None = Field(None, ge=0, le=10**15)
    extraction_instructions: str | None = Field(
        None,
        max_length=2000,
        description="What a language model is to remember, and what it is never to keep.",
    )


class Registry(RegistryEntry):
    relation_types: dict[str, RelationType] = {}
    # By record type, then by name.
    properties: dict[str, dict[str, Property]] = {}
    rules: dict[str, Rule] = {}
    settings: OrgSettings = OrgSettings()

    def rules_by_property(self) -> dict[str, list[Rule]]:
        found: dict[str, list[Rule]] = {}
        for rule in self.rules.values():
            found.setdefault(rule.property, []).append(rule)
        return found


@cache
def default_registry() -> Registry:
    text = files("kith.domain").joinpath("defaults.toml").read_text(encoding="utf-8")
    return Registry.model_validate(tomllib.loads(text))
