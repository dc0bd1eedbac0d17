"""The model: all that decides which rows match, in a file that people can read and edit.

Weights are in bits. Each one doubles the odds that two rows are of one entity.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import pydantic
import yaml

from assay import documents
from assay.documents import MistakeError
from assay.errors import unknown_name
from assay.matching.buckets import PARTS, parse_part
from assay.matching.roles import ROLES
from assay.values.types import USUAL_LATEST_YEAR

MOST_FIELDS, MOST_BUCKETS = 60, 40
Bits = Annotated[float, pydantic.Field(ge=-1000, le=1000)]
Share = Annotated[float, pydantic.Field(gt=0, lt=1)]


class Overlap(documents.DocumentModel):
    """What is added to a field's weights when another has told part of its story."""

    when: str
    is_: Literal["agreeing", "alike", "different"] = pydantic.Field(alias="is")
    add: dict[str, Bits]


class Field(documents.DocumentModel):
    name: str
    role: str
    columns: list[str] = pydantic.Field(default_factory=list)
    """In each table, the first of these that it has is read."""
    full_names: list[str] = pydantic.Field(default_factory=list)
    """Columns that a first name, last name or generation is taken from, in a table with none of `columns`."""
    day_first: bool = False
    """For dates whose table does not show their order."""
    latest_year: Annotated[int, pydantic.Field(ge=1000, le=9999)] = USUAL_LATEST_YEAR
    """The last year that a date's two digits stand for."""
    missing: list[str] = pydantic.Field(default_factory=list)
    """Filler, in its standard form."""
    swaps_with: str | None = None
    chance: Share | None = None
    """How often a stranger has one's own, rare value. `same` weighs less for values that are commoner than this."""
    strangers: Annotated[float, pydantic.Field(ge=0, le=10)] = 1
    """Of the other rows that have a common value, the share that are of other entities."""
    weights: dict[str, Bits] = pydantic.Field(default_factory=dict)
    among_relatives: dict[str, Bits] = pydantic.Field(default_factory=dict)
    """The weights for telling one entity from two related ones. A pair's odds are the lowest of the sums."""
    among_twins: dict[str, Bits] = pydantic.Field(default_factory=dict)
    """The weights for telling one person from twins, who share even their birth date."""
    overlaps: list[Overlap] = pydantic.Field(default_factory=list)
    """Of those that hold, the first that is `agreeing` or `alike` counts, and the first that is `different`."""

    @pydantic.model_validator(mode="after")
    def _fits_its_role(self) -> Self:
        _check_names("role", [self.role], ROLES, "role")
        _check_names("level", self.weights, ROLES[self.role].names, "weights")
        _check_names("level", self.among_relatives, ROLES[self.role].names, "among_relatives")
        _check_names("level", self.among_twins, ROLES[self.role].names, "among_twins")
        if not self.name or self.name.startswith("#"):
            raise MistakeError("A field needs a name that does not start with #.", "name")
        if max(self.weights.values(), default=0) > max(self.weights.get("same", 0), 0):
            raise MistakeError("No level can weigh more than `same`. Raise that, too.", "weights")
        _check_names("level", (name for each in self.overlaps for name in each.add), ROLES[self.role].names, "overlaps")
        if self.full_names and self.role not in ("first_name", "last_name", "generation"):
            raise MistakeError("Only a first_name, a last_name or a generation can come from full names.", "full_names")
        return self


def person_name_fields(fields: Sequence[Field]) -> list[Field]:
    """The first of the first names and the first of the last names. Later ones are middle names, or other people's."""
    firsts = (next((field for field in fields if field.role == role), None) for role in ("first_name", "last_name"))
    return [field for field in firsts if field]


class Rules(documents.DocumentModel):
    """They overrule all weights. Where the two clash, `never_merge_if_different` wins."""

    never_merge_if_different: list[str] = pydantic.Field(default_factory=list)
    always_merge_if_same: list[Annotated[list[str], pydantic.Field(min_length=1)]] = pydantic.Field(
        default_factory=list
    )


class Model(documents.DocumentModel):
    format: Annotated[int, pydantic.Field(ge=1, le=1)] = 1
    threshold: Share = 0.5
    """The least probability at which two rows, or two clusters, merge."""
    duplicates_per_row: Annotated[float, pydantic.Field(gt=0, le=1e6)] = 0.5
    """How many other rows of its entity a row has, on average. It gives the odds before any field is compared."""
    relatives_odds: Bits = 0
    """Before any field is compared, of one entity against two relatives."""
    twins_odds: Bits = 0
    """Before any field is compared, of one person against twins."""
    namesakes: Annotated[float, pydantic.Field(ge=0, le=10)] = 0
    """Of the other rows that have a common first and last name, the share that are of other people."""
    crowd_rows: Annotated[int, pydantic.Field(ge=1)] | None = None
    """An entity with more rows than this is a crowd. Its rows do not make its values count as common."""
    generations_in: list[str] = pydantic.Field(default_factory=list)
    """The fields that may end in `Sr`, `Jr` or the like. Rows of two generations are never one entity."""
    same_source: dict[str, Bits] = pydantic.Field(default_factory=dict)
    """Added where both rows come from the table of this name."""
    rules: Rules = Rules()
    survivorship: dict[str, str] = pydantic.Field(default_factory=dict)
    """How each column's value is picked for a golden record."""
    fields: Annotated[list[Field], pydantic.Field(min_length=1, max_length=MOST_FIELDS)]
    buckets: Annotated[
        list[Annotated[list[str], pydantic.Field(min_length=1)]], pydantic.Field(max_length=MOST_BUCKETS)
    ]
    """Rows are compared if they agree on all the parts of one of these."""

    @pydantic.model_validator(mode="after")
    def _names_its_fields(self) -> Self:
        names = [field.name for field in self.fields]
        if len(set(map(str.casefold, names))) < len(names):
            raise MistakeError("Two fields have the same name.", "fields")
        swapping = [name for field in self.fields if field.swaps_with for name in (field.name, field.swaps_with)]
        if len(set(swapping)) < len(swapping):
            raise MistakeError("A field swaps with one other at most, and only one of the two says so.", "fields")
        parts = [parse_part(part, names) for bucket in self.buckets for part in bucket]
        _check_names("field", (field for field, _ in parts), names, "buckets")
        _check_names("part", (part for _, part in parts if part), PARTS, "buckets")
        ruled = [
            *self.rules.never_merge_if_different,
            *(name for each in self.rules.always_merge_if_same for name in each),
        ]
        _check_names("field", ruled, names, "rules")
        _check_names("field", self.generations_in, names, "generations_in")
        for field in self.fields:
            _check_names(
                "field", [*filter(None, [field.swaps_with]), *(each.when for each in field.overlaps)], names, "fields"
            )
        return self

    @property
    def all_buckets(self) -> list[list[str]]:
        return [*self.rules.always_merge_if_same, *self.buckets]

    def to_yaml(self) -> str:
        plain = self.model_dump(by_alias=True)
        plain["fields"] = [field.model_dump(by_alias=True, exclude_defaults=True) for field in self.fields]
        return yaml.safe_dump(plain, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)


def load_model(path: Path) -> Model:
    document = documents.read_document(path)
    if isinstance(document.root, dict) and "fields" not in document.root:
        raise document.error(1, "A model needs `fields`. Save the learnt one with --save-model, and edit that.")
    return document.as_model(Model)


def _check_names(kind: str, names: Iterable[str], known: Iterable[str], key: str) -> None:
    for name in names:
        if name not in known:
            raise MistakeError(unknown_name(kind, name, known), key)
