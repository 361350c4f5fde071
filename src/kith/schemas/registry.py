"""Registry entries with their names. A PUT takes the same form as a GET gives, and may leave the name out."""

from pydantic import ConfigDict, Field

from kith.domain.registry import OrgSettings, Property, PropertyName, RelationType, Rule, Word
from kith.schemas.base import Paging

_AS_IN_PATH = "In a request it is optional, and must be the one in the path."


class NamedRelationType(RelationType):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "description": "A firm checks a company's accounts, as its auditor.",
                    "inverse": "is audited by",
                    "fromTypes": ["company"],
                    "toTypes": ["company"],
                    "examples": ["Quillon audits Larkfield."],
                }
            ]
        }
    )

    name: Word | None = Field(None, description=_AS_IN_PATH)


class NamedProperty(Property):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"valueType": "options", "options": ["free", "team"], "description": "The plan they pay for."}
            ]
        }
    )

    type: Word | None = Field(None, description=_AS_IN_PATH)
    name: PropertyName | None = Field(None, description=_AS_IN_PATH)


class NamedRule(Rule):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "recordType": "contact",
                    "property": "school",
                    "relationType": "studied_at",
                    "toEntityType": "company",
                    "toIdentityKind": "name",
                }
            ]
        }
    )

    name: Word | None = Field(None, description=_AS_IN_PATH)


class SettingsPatch(OrgSettings):
    """What is left out stays as it is, inside `defaults` too."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"defaults": {"collectionGraph": True}}]})


class PropertiesQuery(Paging):
    type: Word | None = None
