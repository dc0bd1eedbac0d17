"""Translates SodaCL, the language of Soda Core 3."""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal

from assay.engine.selects import vet_select
from assay.errors import AssayError
from assay.quality.model import Severity
from assay.quality.rules.imported import expectations, measures
from assay.quality.rules.imported.arguments import Arguments, number_in, untemplated
from assay.quality.rules.imported.measures import Faults, Figure, TestedColumn, all_of, rows_of, unquoted
from assay.quality.rules.imported.portable_sql import portable_expression, portable_query
from assay.quality.rules.imported.soda_cells import AGGREGATES, SodaCells
from assay.quality.rules.imported.soda_filters import declare_variables, filter_in
from assay.quality.rules.imported.thresholds import Span, Threshold
from assay.quality.rules.imported.translation import NotCheckedError, TableTranslation, Translation

_HEADER = re.compile(r"(checks for|configurations for|filter) (.+?)(?: ?\[(.+)\])?")
_METRIC = re.compile(r"(\w+) ?(?:\((.*?)\))? ?((?:[<>=!]|between|not between).*)?")
_COMPARISON = re.compile(r"(<=|>=|!=|<>|=|<|>) ?(.+)")
_BETWEEN = re.compile(r"(not )?between ([(\[]?) ?(\S+?) ?%? and (\S+?) ?%? ?([)\]]?)")
_REFERENCE = re.compile(r"values in \(?(.+?)\)? must (not )?exist in (\S+?) ?[( ](.+?)\)?")
_AGE = re.compile(r"(?:(\d{1,9})d)? ?(?:(\d{1,9})h)? ?(?:(\d{1,9})m?)?")
_SEVERITIES: dict[str, Severity] = {"fail": "error", "warn": "warning"}
_UNREAD = ("identity", "attributes", "samples limit", "samples columns", "collect failed rows", "failed rows query")
_PERCENT_DECIMALS = 2
"""Soda rounds a percentage before it compares it, so one row in a million is 0%."""
_MOST_CHARACTERS = 1_000
"""No real check has a longer first line, and the patterns above would be slow on one."""
_NO_TABLE = "Soda's `checks` takes only a `fail query` on a table; Assay's own rules go under `rules`"
_UNKNOWN = "Assay does not know this check"

_Sections = defaultdict[tuple[str, str, str | None], list[Arguments]]
"""The filters and configurations, by their kind, their table and their partition."""


def translate(*translations: Translation) -> None:
    """The filters and configurations of each file hold for all of them."""
    roots = [Arguments(out.document, out.document.root, 1) for out in translations]
    sections: _Sections = defaultdict(list)
    for root in roots:
        for key in root.values:
            if (header := _HEADER.fullmatch(key)) and header[1] != "checks for":
                sections[header[1], _table_name(header[2]), header[3]].append(root.part(key))
    for out, root in zip(translations, roots, strict=True):
        out.settings["partial"] = True
        for key, line in root.lines.items():
            header = _HEADER.fullmatch(key)
            if header and header[1] == "checks for":
                _add_checks(out.table(_table_name(header[2]), line), sections, root.named_parts(key), header[3])
            elif key.startswith(("for each dataset", "for each table")):
                _for_each(out, sections, root.part(key), key)
            elif key == "checks":
                for check in root.named_parts(key):
                    _add_query(out, sections, *check)
            elif not header and key != "variables":
                out.skip(key, line, "Assay does not know this section")
        declare_variables(out, root)


def _table_name(written: str) -> str:
    return ".".join(unquoted(part) or part for part in written.split("."))


def _add_query(out: Translation, sections: _Sections, written: str, given: Arguments) -> None:
    """Gives a check that stands under no table to the first that its query names."""
    try:
        table = vet_select(portable_query(given.text("fail query"))).tables[0]
    except (AssayError, IndexError) as error:
        reason = str(error) if isinstance(error, NotCheckedError) else _NO_TABLE
        out.skip(given.label("name") or written or "A check", given.line, reason)
        return
    _add_checks(out.table(table, given.line), sections, [(written, given)])


def _for_each(out: Translation, sections: _Sections, section: Arguments, key: str) -> None:
    patterns = [str(entry) for listed in ("datasets", "tables") for entry, _ in section.entries(listed)]
    if any(pattern.startswith("exclude ") for pattern in patterns):
        out.skip(key, section.line, "Assay cannot exclude tables from a pattern")
        return
    for pattern in patterns:
        name = pattern.removeprefix("include ").rpartition(".")[2].replace("%", "*")
        _add_checks(out.table(name, section.line), sections, section.named_parts("checks"))


def _add_checks(
    table: TableTranslation, sections: _Sections, checks: Iterable[tuple[str, Arguments]], partition: str | None = None
) -> None:
    shared = sections["configurations for", table.name, None]
    for written, given in checks:
        if not written:
            raise given.mistake("", "A check's keys must be indented further than the check itself.")
        sentence = " ".join(written.split())
        with table.attempt(None, sentence, given.line):
            filters = [filter_in(each, "where") for each in sections["filter", table.name, partition]]
            if partition and not filters:
                raise NotCheckedError(f"its filter {partition!r} is in none of the files")
            where = all_of([*filters, filter_in(given, "filter")])
            given.ignore(*_UNREAD)
            name = given.label("name") or sentence + (f" [{partition}]" if partition else "")
            if sentence == "schema":
                _add_schema(table, name, given)
                continue
            measure, levels = _measure(table.name, untemplated(sentence), given, shared)
            given.refuse_unread()
            measures.add_test(table, given.line, name, measure, levels, where)


def _measure(
    table: str, sentence: str, given: Arguments, shared: list[Arguments]
) -> tuple[Faults | Figure, list[Threshold]]:
    if len(sentence) > _MOST_CHARACTERS:
        raise NotCheckedError(_UNKNOWN)
    if sentence == "failed rows":
        levels = _levels(None, given) if "warn" in given or "fail" in given else [Threshold()]
        if "fail query" in given:
            return rows_of({"query": portable_query(given.text("fail query"))}), levels
        return measures.rows_failing(f"NOT ({portable_expression(given.text('fail condition'))})"), levels
    if match := _REFERENCE.fullmatch(sentence):
        return _reference(*match.groups()), [Threshold()]
    if match := re.fullmatch(r"row_count same as (\S+)", sentence):
        return measures.row_counts_compared(table, "=", _table_name(match[1])), [Threshold()]
    if not (match := _METRIC.fullmatch(sentence)):
        raise NotCheckedError(_UNKNOWN)
    metric, listed, threshold = match.groups()
    measure = _metric(metric, [TestedColumn.written(each) for each in (listed or "").split(",") if each], given, shared)
    levels = _levels(threshold, given, is_age=metric == "freshness")
    is_percent = isinstance(measure, Faults) and metric.endswith("_percent")
    return measure, measures.with_levels(levels, is_percent=is_percent, decimals=_PERCENT_DECIMALS)


def _metric(metric: str, columns: list[TestedColumn], given: Arguments, shared: list[Arguments]) -> Faults | Figure:
    if f"{metric} query" in given:
        return Figure(portable_query(given.text(f"{metric} query")), is_query=True)
    if f"{metric} expression" in given:
        return Figure(portable_expression(given.text(f"{metric} expression")))
    if metric == "row_count":
        return Figure("count(*)")
    if not columns:
        raise NotCheckedError(_UNKNOWN)
    if metric in ("duplicate_count", "duplicate_percent"):
        return measures.repeats(columns, "= 2")
    if metric == "freshness" and len(columns) == 1:
        return measures.age_in_hours(columns[0])
    _inherit(given, columns[0], shared)
    cells = SodaCells(columns[0], given, " ")
    if metric in ("missing_count", "missing_percent"):
        return cells.missing()
    if metric in ("invalid_count", "invalid_percent"):
        return cells.invalid()
    value = cells.usable()
    if metric == "percentile" and len(columns) == 2:
        return Figure(f"quantile_disc({value}, {number_in(str(columns[1].name)):f})")
    if metric not in AGGREGATES:
        raise NotCheckedError(_UNKNOWN)
    return Figure(AGGREGATES[metric].format(value))


def _inherit(given: Arguments, column: TestedColumn, shared: list[Arguments]) -> None:
    """Gives a check what `configurations for` says of its column."""
    for section in shared:
        for key, value in section.values.items():
            setting, _, name = key.partition(" for ")
            if unquoted(name) == column.name:
                if setting in given:
                    raise NotCheckedError(f"both it and its table set {setting!r}")
                given.values[setting] = value


def _reference(written: str, is_negated: str | None, table: str, parent_written: str) -> Faults:
    """Unlike a foreign key, a key of which only some parts are null must be found too, and never is."""
    columns, parents = ([_table_name(each.strip()) for each in side.split(",")] for side in (written, parent_written))
    rule = measures.reference(columns, _table_name(table), parents)
    if len(columns) == 1 and not is_negated:
        return rows_of(rule)
    is_empty = all_of(f"{TestedColumn.named(name).sql} IS NULL" for name in columns)
    check = "NOT is_in_parent" if is_negated else f"is_in_parent OR ({is_empty})"
    return rows_of({"check": check, "lookups": {"is_in_parent": rule}})


def _levels(threshold: str | None, given: Arguments, *, is_age: bool = False) -> list[Threshold]:
    """A threshold in the check's own line says what is allowed. Those under `warn` and `fail` say what is not."""
    if threshold:
        return [Threshold(_span(threshold, is_age))]
    levels = [
        Threshold(_span(given.text(key).removeprefix("when").strip(), is_age).opposite(), severity)
        for key, severity in _SEVERITIES.items()
        if key in given
    ]
    if not levels:
        raise NotCheckedError("it has no threshold")
    return levels


def _span(text: str, is_age: bool) -> Span:
    if match := _COMPARISON.fullmatch(text):
        return Span.comparing(match[1], _hours(match[2]) if is_age else number_in(match[2].rstrip("% ")))
    if not (match := _BETWEEN.fullmatch(text)):
        raise NotCheckedError("Assay cannot read its threshold")
    span = Span.between(f"{number_in(match[3]):f}", f"{number_in(match[4]):f}", match[2] == "(", match[5] == ")")
    return span.opposite() if match[1] else span


def _hours(age: str) -> Decimal:
    if not (match := _AGE.fullmatch(age)):
        raise NotCheckedError("Assay cannot read its threshold")
    days, hours, minutes = (float(part or 0) for part in match.groups())
    return Decimal(f"{24 * days + hours + minutes / 60:.9g}")


def _add_schema(table: TableTranslation, name: str, given: Arguments) -> None:
    for key, severity in _SEVERITIES.items():
        conditions = given.part(key)
        for condition, line in conditions.lines.items():
            with table.attempt(None, f"{name}, {condition}", line):
                if condition == "when required column missing":
                    faults = expectations.has_columns(conditions.texts(condition))
                elif condition == "when forbidden column present":  # Soda compares only the start of a name.
                    starts = [each.replace("%", "*").rstrip("*") for each in conditions.texts(condition)]
                    faults = Faults({"columns": [f"{start}*" for start in starts], "absent": True})
                else:
                    raise NotCheckedError(_UNKNOWN)
                measures.add_test(table, line, name, faults, [Threshold(severity=severity)])
    if "warn" not in given and "fail" not in given:
        raise NotCheckedError("it has no threshold")
