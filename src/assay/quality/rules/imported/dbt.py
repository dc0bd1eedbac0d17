"""Translates dbt's properties files, so that a check gives the verdicts of `dbt test`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from assay.quality.rules.imported import dbt_project, dbt_tests, measures
from assay.quality.rules.imported.arguments import Arguments, is_template
from assay.quality.rules.imported.measures import TestedColumn
from assay.quality.rules.imported.portable_sql import portable_expression
from assay.quality.rules.imported.thresholds import Span, Threshold
from assay.quality.rules.imported.translation import NotCheckedError, TableTranslation, Translation

_COMPARISON = re.compile(r"\s*(<=|>=|!=|<>|==?|<|>)\s*(\d+(?:\.\d+)?)\s*")
_UNREAD = ["description", "tags", "meta", "store_failures", "store_failures_as", "alias", "schema", "database"]
_UNREAD += ["group", "docs", "quote_columns", "snowflake_warehouse", "static_analysis"]
_TESTS = ("tests", "data_tests")
_NOT_TESTED = {
    "constraints": "dbt leaves constraints to the warehouse",
    "freshness": "`dbt test` leaves it out too; a `fresh` rule checks it",
    "versions": "Assay does not know the tables of a model's versions",
}


def translate(*translations: Translation) -> None:
    projects = [out for out in translations if out.document.path.name == dbt_project.PROJECT_FILE]
    others = [out for out in translations if out not in projects]
    for out in translations:
        out.settings["partial"] = True
    in_projects: dict[str, str] = {}
    for project in projects:
        dbt_project.name_singular_tests(project)
        in_projects |= dbt_project.aliases_in_project(project)
    in_sql = dbt_project.aliases_in_sql(projects, others)
    described = [(out, *each) for out in others for each in _described(out)]
    # The later source of a name overrules the earlier, as in dbt.
    tables: dict[tuple[str, ...], str] = {(name,): alias for name, alias in in_projects.items()}
    tables |= {reference: name for _, reference, name, _ in described if name}
    tables |= {(name,): alias for name, alias in in_sql.items()}
    tables |= {key: f"{key[-1]} (whose alias is Jinja)" for key, name in tables.items() if "{" in name}
    for out, reference, _, node in described:
        label = "_".join(("source", *reference) if reference[1:] else reference)
        table = out.table(tables.get(reference, label), node.line)
        model = _Model(table, node, label, tables, dbt_project.default_settings(out.document.path, projects))
        for column in (None, *node.parts("columns")):
            model.add_tests(column)


def _described(out: Translation) -> Iterator[tuple[tuple[str, ...], str | None, Arguments]]:
    """Yields each table's arguments for `ref` or `source`, any name that it has in the warehouse, and its keys."""
    root = Arguments(out.document, out.document.root, 1)
    for line, reason in root.slips(*dbt_project.MODEL_KINDS, "sources"):
        out.skip("A part of the file", line, reason)
    for kind in dbt_project.MODEL_KINDS:
        for node in root.parts(kind):
            alias = node.part("config").label("alias")
            yield (node.label("name") or node.text("name"),), alias and alias.strip('"`'), node
    for source in root.parts("sources"):
        source_name = source.label("name") or source.text("name")
        schema = _literal(source, "schema") if "schema" in source else source_name
        for line, reason in source.slips("tables"):
            out.skip(f"A part of {source_name}", line, reason)
        if "freshness" in source or "freshness" in source.part("config"):
            out.skip(f"The freshness of {source_name}", source.line, _NOT_TESTED["freshness"])
        for node in source.parts("tables"):
            name = node.label("name") or node.text("name")
            yield (source_name, name), ".".join(filter(None, [schema, _literal(node, "identifier") or name])), node
    for node in root.parts("unit_tests"):
        out.skip(f"The unit test {node.label('name')}", node.line, "it tests a model's SQL")


def _literal(node: Arguments, key: str) -> str | None:
    text = node.label(key)
    return None if not text or "{" in text else text.strip('"`')


@dataclass(frozen=True)
class _Model:
    """A model, or a seed, a snapshot or a source's table."""

    table: TableTranslation
    node: Arguments
    label: str
    """It stands in the names of its tests."""
    tables: Mapping[tuple[str, ...], str]
    defaults: dict[str, Any]

    def add_tests(self, column: Arguments | None) -> None:
        holder, column_name = column or self.node, column.label("name") if column else None
        for key, reason in _NOT_TESTED.items():
            if key in holder or key in holder.part("config"):
                self.table.skip_test(column_name, key, holder.lines.get(key, holder.line), reason)
        config = holder.part("config")
        misplaced = [(config.lines[key], "they stand under `config`") for key in _TESTS if key in config]
        for line, reason in (*holder.slips(*_TESTS, "columns"), *misplaced):
            self.table.skip_test(column_name, "some tests", line, reason)
        for written, given in (each for key in _TESTS for each in holder.named_parts(key)):
            if not (kind := written or given.label("test_name")):
                raise given.mistake("", "A test's arguments must be indented further than its name.")
            with self.table.attempt(column_name, kind, given.line):
                self._add_test(kind, given, column)

    def _add_test(self, kind: str, given: Arguments, column: Arguments | None) -> None:
        if kind not in dbt_tests.TESTS:
            raise NotCheckedError("Assay does not know this test")
        given.absorb("arguments")
        given.absorb("config")
        given.values = self.defaults | given.values
        if not (given.flag("enabled", default=True) and self.node.part("config").flag("enabled", default=True)):
            raise NotCheckedError("it is disabled")
        given.ignore(*_UNREAD)
        written = given.optional("column_name") or (column.text("name") if column else None)
        is_quoted = column and column.flag("quote")
        operand = (TestedColumn.named if is_quoted else TestedColumn.written)(written) if written else None
        faults = dbt_tests.TESTS[kind](dbt_tests.DbtTest(given, self.table.name, operand, self.tables))
        filters = [portable_expression(text) for key in ("where", "row_condition") if (text := given.optional(key))]
        if is_undecided := is_template(str(given.values.get("severity"))):
            given.values["severity"] = "warn"
        levels = _levels(given)
        if faults.is_one_at_most:  # A level that allows one fault is never reached.
            levels = [level for level in levels if level.max_failed() in ("0", None)]
        if not levels:
            raise NotCheckedError("it can never reach its threshold, since it counts one failure at most")
        name = given.label("name") or "_".join(filter(None, [kind.replace(".", "_"), self.label, written]))
        given.refuse_unread()
        measures.add_test(self.table, given.line, name, faults, levels, measures.all_of(filters))
        if is_undecided:
            self.table.skip_test(
                written, f"the severity of {kind}", given.line, "it uses Jinja, so the test only warns"
            )


def _levels(given: Arguments) -> list[Threshold]:
    """A test fails by `error_if` unless its severity is `warn`, and otherwise warns by `warn_if`."""
    error, warning = Threshold(_allowed(given, "error_if")), Threshold(_allowed(given, "warn_if"), "warning")
    if "limit" in given and error.max_failed() == warning.max_failed() == "0":
        given.ignore("limit")
    if given.choice("severity", {"warn": True, "error": False}, "error"):
        return [warning]
    return [error] if error.max_failed() == "0" or error.allowed == warning.allowed else [error, warning]


def _allowed(given: Arguments, key: str) -> Span:
    if not (match := _COMPARISON.fullmatch(given.optional(key) or "!=0")):
        raise NotCheckedError(f"Assay cannot read its {key}")
    return Span.comparing(match[1], Decimal(match[2])).opposite()
