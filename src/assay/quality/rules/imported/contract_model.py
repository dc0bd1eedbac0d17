"""The parts of an Open Data Contract Standard v3 file that say something of the data.

`UNREAD` lists the standard's other keys, so that a misspelt one is still refused.
"""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from assay.documents import DocumentModel, MistakeError
from assay.quality.rules.base import Names

_NOTES = frozenset(["id", "description", "tags", "authoritativeDefinitions", "customProperties"])
_ELEMENT = _NOTES | {"businessName", "deprecated", "synonyms", "context"}


class _Part(DocumentModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Quality(_Part):
    UNREAD = (_NOTES - {"id", "description"}) | {"businessImpact", "dimension", "method", "schedule", "scheduler"}
    UNREAD |= {"engine", "implementation"}
    id: str | None = None
    name: str | None = None
    description: str | None = None
    type: Literal["text", "library", "sql", "custom"] = "library"
    metric: Literal["nullValues", "missingValues", "invalidValues", "duplicateValues", "rowCount"] | None = None
    rule: str | None = None
    """What `metric` was called before 3.1."""
    valid_values: list[str | None] | None = None
    arguments: dict[str, Any] = Field({})
    query: str | None = None
    unit: str | None = None
    severity: str | None = None
    must_be: str | None = None
    must_not_be: str | None = None
    must_be_greater_than: str | None = None
    must_be_greater_or_equal_to: str | None = None
    must_be_less_than: str | None = None
    must_be_less_or_equal_to: str | None = None
    must_be_between: tuple[str, str] | None = None
    must_not_be_between: tuple[str, str] | None = None


class Relationship(_Part):
    UNREAD = _NOTES | {"type"}
    from_: Names | None = Field(None, alias="from")
    to: Names


class EnumValue(_Part):
    UNREAD = _NOTES | {"label"}
    value: str | None


class Options(_Part):
    min_length: str | None = None
    max_length: str | None = None
    pattern: str | None = None
    format: str | None = None
    minimum: str | None = None
    maximum: str | None = None
    exclusive_minimum: str | None = None
    exclusive_maximum: str | None = None
    multiple_of: str | None = None
    # The rest are only named as not checked.
    timezone: Any = None
    default_timezone: Any = None
    min_items: Any = None
    max_items: Any = None
    unique_items: Any = None
    min_properties: Any = None
    max_properties: Any = None
    required: Any = None
    dimensions: Any = None
    element_type: Any = None
    distance_metric: Any = None
    embedding_model: Any = None
    embedding_model_version: Any = None
    normalized: Any = None


LogicalType = Literal[
    "string", "date", "timestamp", "time", "number", "integer", "object", "array", "boolean", "map", "vector"
]


class ContractProperty(_Part):
    UNREAD = _ELEMENT | {"semanticType", "partitioned", "partitionKeyPosition", "classification", "encryptedName"}
    UNREAD |= {"transformSourceObjects", "transformLogic", "transformDescription", "examples", "criticalDataElement"}
    UNREAD -= {"id"}
    id: str | None = None
    name: str
    physical_name: str | None = None
    physical_type: str | None = None
    logical_type: LogicalType | None = None
    logical_type_options: Options | None = None
    primary_key: bool = False
    primary_key_position: int = -1
    required: bool = False
    unique: bool = False
    enum: list[EnumValue] = Field([])
    relationships: list[Relationship] = Field([])
    quality: list[Quality] = Field([])
    properties: list["ContractProperty"] = Field([])
    items_: Any = Field(None, alias="items")
    map: Any = None


class SchemaObject(_Part):
    UNREAD = (_ELEMENT - {"id"}) | {"logicalType", "physicalType", "dataGranularityDescription"}
    id: str | None = None
    name: str
    physical_name: str | None = None
    properties: list[ContractProperty] = Field([])
    relationships: list[Relationship] = Field([])
    quality: list[Quality] = Field([])


def _version_3(version: str) -> str:
    if not version.startswith("v3."):
        raise MistakeError(f"Assay reads version 3 of the Open Data Contract Standard, and this is {version}.")
    return version


class Contract(_Part):
    UNREAD = _NOTES | {"version", "name", "tenant", "status", "servers", "dataProduct", "domain", "context", "support"}
    UNREAD |= {"price", "team", "roles", "slaDefaultElement", "contractCreatedTs"}
    api_version: Annotated[str, AfterValidator(_version_3)]
    kind: Literal["DataContract"]
    objects: list[SchemaObject] = Field(alias="schema", min_length=1)
    sla_properties: list[dict[str, Any]] = Field([])
