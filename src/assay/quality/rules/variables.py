"""Puts the values of a rules file's variables in place of `${name}`. In SQL, a value can be nothing but a value."""

import copy
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator

from assay.documents import REFERENCE, Document, DocumentModel, Growth, MistakeError, Text, filled, with_values
from assay.engine.binder import token_kinds
from assay.engine.needs import literal_kind
from assay.errors import AssayError, unknown_name
from assay.quality.rules.base import literal

_SQL_KEYS = ("check", "where", "value", "query")
_SQL_PARTS = re.compile(
    r"(?P<comment>--[^\n]*|/\*.*?\*/)"
    r"|(?P<other>\b[eE]'(?:[^'\\]|\\.|'')*'|\"[^\"]*\"|\$(?P<tag>\w*)\$(?!\{).*?\$(?P=tag)\$)"
    r"|(?P<text>'[^']*')"
    rf"|{REFERENCE.pattern}",
    re.DOTALL,
)
_JOINS_UP = re.compile(r"[\w.'\"$}]")
"""A value that touched such a character would become part of a name, a number or a text."""


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+", name):
        raise MistakeError(f"A variable's name has only letters, digits, _, - and dots; not {name!r}.")
    return name


Variables = dict[Annotated[str, AfterValidator(_plain_name)], Text | None]


class _Declarations(DocumentModel):
    variables: Variables | None = None


def declared_in(document: Document) -> dict[str, str | None]:
    """Gives the file's variables with their defaults."""
    if not isinstance(document.root, dict) or "variables" not in document.root:
        return {}
    root = copy.copy(document.root)
    for key in root.keys() - {"variables"}:
        del root[key]
    return replace(document, root=root).as_model(_Declarations).variables or {}


def with_settings(document: Document, settings: Mapping[str, str]) -> Document:
    """Overrules the defaults of those variables that the file declares."""
    if not (own := {name: settings[name] for name in declared_in(document) if name in settings}):
        return document
    root = copy.copy(document.root)
    root["variables"] = copy.copy(root["variables"])
    root["variables"].update(own)
    return replace(document, root=root)


def with_variables_filled(document: Document) -> Document:
    """In a file that declares no variable, `${` is plain text."""
    if not (values := declared_in(document)):
        return document
    used: set[str] = set()
    growth = Growth(values, "variable")

    def fill(text: str, key: object, line: int) -> str:
        try:
            used.update(growth.add(text))
            return _filled_sql(text, values) if key in _SQL_KEYS else with_values(text, values, "variable")
        except AssayError as error:
            raise document.error(line, error) from None

    root = copy.copy(document.root)
    declarations = root.pop("variables")
    root = filled(root, fill)
    for name in values:
        if name not in used:
            raise document.error(declarations.lines[name], f"The variable {name!r} is not used. Write ${{{name}}}.")
    return replace(document, root=root)


def refuse_undeclared(settings: Mapping[str, str], declared: Mapping[str, object]) -> None:
    for name in settings:
        if not declared:
            raise AssayError(f"There is no variable {name!r}. Declare it in the rules, with `variables: {{{name}: }}`.")
        if name not in declared:
            raise unknown_name("variable", name, declared)


def _filled_sql(sql: str, values: Mapping[str, str | None]) -> str:
    if "${" not in sql:
        return sql
    # DuckDB has the last word on where a text ends: it must see the same tokens whatever the texts hold.
    harmless = {name: "x" if value and _typed(value) is None else value for name, value in values.items()}
    given, expected = _with_literals(sql, values), _with_literals(sql, harmless)
    if token_kinds(given) != token_kinds(expected):
        raise AssayError("A variable cannot stand here. Write it by itself, or inside 'single quotes'.")
    return given


def _with_literals(sql: str, values: Mapping[str, str | None]) -> str:
    in_quotes = {name: value and value.replace("'", "''") for name, value in values.items()}

    def written(part: re.Match[str]) -> str:
        if part["other"] and any(each["name"] for each in REFERENCE.finditer(part[0])):
            raise AssayError("A variable is a value, and no name. Write it by itself, or inside 'single quotes'.")
        if part["comment"]:
            return part[0]
        text = with_values(part[0], in_quotes, "variable")
        if not part["name"]:
            return text
        before = " " if _JOINS_UP.fullmatch(sql[part.start() - 1 : part.start()]) else ""
        after = " " if _JOINS_UP.match(sql, part.end()) else ""
        return before + (_typed(text) or f"'{text}'") + after

    return _SQL_PARTS.sub(written, sql)


def _typed(value: str) -> str | None:
    """Writes a number, a date, a time or a boolean as SQL. It gives None for any other text, such as `007`."""
    if literal_kind(value) == "boolean":
        return value
    sql = literal(value)
    return sql.strip("()") if sql and "(-" not in sql else sql
