"""Translates dbt's properties files, so that a check gives the verdicts of `dbt test`."""

import re
from collections.abc import Iterator
from decimal import Decimal

from assay import reach
from assay.quality.rules.imported import dbt_tests, measures
from assay.quality.rules.imported.arguments import Arguments
from assay.quality.rules.imported.measures import Operand
from assay.quality.rules.imported.portable_sql import portable_expression
from assay.quality.rules.imported.thresholds import Level, Span
from assay.quality.rules.imported.translation import TableTranslation, Translation, UntranslatableError

_COMPARISON = re.compile(r"\s*(<=|>=|!=|<>|==?|<|>)\s*(\d+(?:\.\d+)?)\s*")
_UNREAD: tuple[str, ...] = (
    "description",
    "tags",
    "meta",
    "store_failures",
    "store_failures_as",
    "alias",
    "schema",
    "database",
)
_UNREAD += ("group", "docs", "quote_columns", "snowflake_warehouse", "static_analysis")
_NOT_TESTED = {
    "constraints": "dbt leaves constraints to the warehouse",
    "freshness": "`dbt test` leaves it out too; a `fresh` rule checks it",
    "versions": "Assay does not know the tables of a model's versions",
}


def translate(*translations: Translation) -> None:
    described = [(out, *each) for out in translations for each in _described(out)]
    tables = {reference: name for _, reference, name, _ in described}
    for out, reference, name, node in described:
        table = out.table(name, node.line)
        for column in (None, *node.parts("columns")):
            _add_tests(table, node, column, "_".join(("source", *reference) if reference[1:] else reference), tables)


def _described(out: Translation) -> Iterator[tuple[tuple[str, ...], str, Arguments]]:
    """Yields each table's arguments for `ref` or `source`, its name in the warehouse, and its properties."""
    out.settings["partial"] = True
    root = Arguments(out.document, out.document.root, 1)
    if out.document.path.name == "dbt_project.yml":
        for key in filter(root.__contains__, ("tests", "data_tests")):
            out.skip("The project's settings for tests", root.lines[key], "Assay reads each test's own config")
        for name in _singular_tests(root):
            out.not_checked.append(f"The singular test {name}: it uses Jinja; a `query` rule can take its place")
        return
    for kind in ("models", "seeds", "snapshots"):
        for node in root.parts(kind):
            name = node.label("name") or node.text("name")
            yield (name,), _literal(node.part("config"), "alias") or name, node
    for source in root.parts("sources"):
        source_name = source.label("name") or source.text("name")
        schema = _literal(source, "schema") if "schema" in source else source_name
        if "freshness" in source or "freshness" in source.part("config"):
            out.skip(f"The freshness of {source_name}", source.line, _NOT_TESTED["freshness"])
        for node in source.parts("tables"):
            name = node.label("name") or node.text("name")
            yield (source_name, name), ".".join(filter(None, [schema, _literal(node, "identifier") or name])), node
    for node in root.parts("unit_tests"):
        out.skip(f"The unit test {node.label('name')}", node.line, "it tests a model's SQL")


def _singular_tests(project: Arguments) -> list[str]:
    folders = [project.document.path.parent / name for name in project.optional_texts("test-paths") or ["tests"]]
    paths = [path for folder in folders if reach.current.allows(folder) for path in sorted(folder.rglob("*.sql"))]
    return [path.name for path in paths if "generic" not in path.parts[-3:]]


def _literal(node: Arguments, key: str) -> str | None:
    text = node.label(key)
    return None if not text or "{" in text else text.strip('"`')


def _add_tests(
    table: TableTranslation, node: Arguments, column: Arguments | None, label: str, tables: dict[tuple[str, ...], str]
) -> None:
    holder, column_name = column or node, column.label("name") if column else None
    for key, reason in _NOT_TESTED.items():
        if key in holder or key in holder.part("config"):
            table.skip_test(column_name, key, holder.lines.get(key, holder.line), reason)
    for key in ("tests", "data_tests"):
        for written, given in holder.named_parts(key):
            if not (kind := written or given.label("test_name")):
                raise given.mistake("", "A test's arguments must be indented further than its name.")
            with table.attempt(column_name, kind, given.line):
                given.absorb("arguments")
                given.absorb("config")
                if not (given.flag("enabled", default=True) and node.part("config").flag("enabled", default=True)):
                    raise UntranslatableError("it is disabled")
                _add_test(table, kind, given, column, label, tables)


def _add_test(
    table: TableTranslation,
    kind: str,
    given: Arguments,
    column: Arguments | None,
    label: str,
    tables: dict[tuple[str, ...], str],
) -> None:
    if kind not in dbt_tests.TESTS:
        raise UntranslatableError("Assay does not know this test")
    given.ignore(*_UNREAD)
    written = given.optional("column_name") or (column.text("name") if column else None)
    is_quoted = column and column.flag("quote")
    operand = (Operand.named if is_quoted else Operand.written)(written) if written else None
    faults = dbt_tests.TESTS[kind](dbt_tests.DbtTest(given, table.name, operand, tables))
    filters = [portable_expression(text) for key in ("where", "row_condition") if (text := given.optional(key))]
    levels = _levels(given)
    name = given.label("name") or "_".join(filter(None, [kind.replace(".", "_"), label, written]))
    given.refuse_unread()
    measures.add_test(table, given.line, name, faults, levels, measures.all_of(filters))


def _levels(given: Arguments) -> list[Level]:
    """A test fails by `error_if` unless its severity is `warn`, and otherwise warns by `warn_if`."""
    error, warning = Level(_allowed(given, "error_if")), Level(_allowed(given, "warn_if"), "warning")
    if "limit" in given and error.max_failed() == warning.max_failed() == "0":
        given.ignore("limit")
    if given.choice("severity", {"warn": True, "error": False}, "error"):
        return [warning]
    return [error] if error.max_failed() == "0" or error.allowed == warning.allowed else [error, warning]


def _allowed(given: Arguments, key: str) -> Span:
    if not (match := _COMPARISON.fullmatch(given.optional(key) or "!=0")):
        raise UntranslatableError(f"Assay cannot read its {key}")
    return Span.comparing(match[1], Decimal(match[2])).opposite()
