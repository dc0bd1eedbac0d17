"""The layout of a rules file."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Self, Union

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from assay.documents import DocumentModel, MistakeError, Text, one_or_more
from assay.engine.expressions import vet
from assay.errors import AssayError, unknown_name
from assay.quality.rules import cell_rules, key_rules, queries, table_rules
from assay.quality.rules.base import Rule
from assay.quality.rules.table_rules import AggregateCheck, Metric
from assay.quality.rules.variables import Variables

KINDS: tuple[type[Rule], ...] = (
    cell_rules.Required,
    key_rules.Unique,
    cell_rules.RowCheck,
    cell_rules.Range,
    cell_rules.In,
    cell_rules.NotIn,
    cell_rules.Matches,
    cell_rules.TextLength,
    cell_rules.Type,
    cell_rules.Class,
    key_rules.References,
    queries.Query,
    table_rules.RowCount,
    table_rules.ExpectedColumns,
    table_rules.Fresh,
)
_OTHER_TOOLS = {
    "not_null": "required",
    **dict.fromkeys(["accepted_values", "valid_values", "values", "enum"], "in"),
    **dict.fromkeys(["relationships", "foreign_key"], "references"),
    **dict.fromkeys(["expression", "sql"], "check"),
    **dict.fromkeys(["regex", "pattern"], "matches"),
    "freshness": "fresh",
    "min_value": "min",
    "max_value": "max",
}
"""The keys of other tools' rules, each with the one that an error recommends in its place."""


def _kinds_of(given: Mapping[str, Any]) -> list[type[Rule]]:
    return [kind for kind in KINDS if any(mark in given for mark in kind.marks())]


def _one_kind(given: Any) -> Any:
    if not isinstance(given, Mapping):
        raise MistakeError("A rule is keys with values, such as {name: has email, required: email}.")
    for key in ("required", "unique"):
        if "column" in given and str(given.get(key)).lower() in ("true", "yes"):
            raise MistakeError(
                f"{key!r} takes the column's name, in a rule of its own: {{{key}: {given['column']}}}.", key
            )
    kinds = _kinds_of(given)
    if len(kinds) > 1:
        raise MistakeError(f"A rule asks one thing. Write one for {kinds[0].KIND!r} and another for {kinds[1].KIND!r}.")
    if not kinds:
        marks = [mark for kind in KINDS for mark in kind.marks()]
        keys = dict.fromkeys([*marks, *(key for kind in KINDS for key in kind.known_keys())])
        for key in given:
            if key in ("between", "range", "accepted_range"):
                raise MistakeError(f"There is no key {key!r}. Write the bounds as min: 1, max: 10.", key)
            if key in _OTHER_TOOLS:
                raise MistakeError(f"There is no key {key!r}. Did you mean {_OTHER_TOOLS[key]!r}?", key)
            if key not in keys:
                raise MistakeError(unknown_name("key", key, keys), key)
        raise MistakeError(f"This rule asks nothing. Add one of: {', '.join(marks)}.")
    return given


def _tag(given: Mapping[str, Any]) -> str:
    try:
        if isinstance(given.get("check"), str) and vet(given["check"]).aggregates:
            return AggregateCheck.__name__
    except AssayError:
        pass  # the field reports it, with its line
    return _kinds_of(given)[0].__name__


_CLASSES: tuple[type[Rule], ...] = (*KINDS, AggregateCheck)
_TAGGED = tuple(Annotated[kind, Tag(kind.__name__)] for kind in _CLASSES)
AnyRule: Any = Annotated[Union[_TAGGED], Discriminator(_tag), BeforeValidator(_one_kind)]  # noqa: UP007
_OrNothing = BeforeValidator(lambda given: [] if given is None else given)
_Texts = Annotated[list[Text], BeforeValidator(one_or_more, json_schema_input_type=list[Text] | Text)]


class FindingsEntry(DocumentModel):
    """Some flagged cells."""

    column: Text | None = None
    """Default: any column."""
    kind: str | None = None
    """Default: any kind."""
    id: str | None = None
    """The id of one finding, such as outlier-5d41402abc4b."""
    values: _Texts = Field([])
    """Default: any value."""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        from assay.quality.findings.model import KINDS, is_finding_id

        if self.kind is not None and self.kind not in KINDS:
            raise MistakeError(unknown_name("kind of finding", self.kind, KINDS), "kind")
        if self.id is not None and not is_finding_id(self.id):
            raise MistakeError("That is no finding's id. Copy one from the JSON of a check, or from --cells.", "id")
        if self.column is None and self.kind is None and self.id is None:
            raise MistakeError("Say which findings are meant, by their column, their kind or their id.")
        return self


class RulesSection(DocumentModel):
    owner: Text | None = None
    """Who looks after the rules and metrics that name no owner of their own."""
    key: Annotated[_Texts, _OrNothing] = Field([])
    """The columns by which reports name a row. It tests nothing."""
    rules: Annotated[list[AnyRule], _OrNothing] = Field([])
    metrics: Annotated[list[Metric], _OrNothing] = Field([])
    dismiss: Annotated[list[FindingsEntry], _OrNothing] = Field([])
    """Findings that are no fault."""
    accept: Annotated[list[FindingsEntry], _OrNothing] = Field([])
    """Findings whose suggestions `fix` applies, unless they are dismissed too."""
    optional: Annotated[_Texts, _OrNothing] = Field([])
    """Columns that may be empty. Their empty cells are no findings, and do not lower the score."""


class RulesDocument(RulesSection):
    """Rules for Assay. Those at the top level hold for every table that is checked."""

    variables: Variables | None = None
    """Values for `${name}`, with their defaults. `--set name=value` overrules one."""
    tables: dict[str, RulesSection] = Field({})
    """More for single tables, by name or by a pattern such as sales_*."""
    partial: bool = False
    """Lets the file describe tables that are absent or in any schema, and a rule that does not fit fail alone."""
    any_name: bool = False
    """Lets the only entry under `tables` fit a single table of any name."""


def json_schema() -> str:
    """Gives the schema for editors. Only SQL tells the two kinds of `check` apart, so a rule may fit several kinds."""
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **RulesDocument.model_json_schema()}
    return json.dumps(_without_titles(schema), indent=1).replace('"oneOf"', '"anyOf"') + "\n"


def _without_titles(part: Any) -> Any:
    if isinstance(part, dict):
        return {key: _without_titles(value) for key, value in part.items() if key != "title"}
    return [_without_titles(each) for each in part] if isinstance(part, list) else part
