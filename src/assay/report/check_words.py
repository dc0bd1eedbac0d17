"""A check's facts as phrases, worded alike in the terminal and on the page."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from assay.phrases import counted, first_few
from assay.quality.findings import KINDS
from assay.quality.key_words import key_cells, key_list
from assay.quality.model import ChangeGroup, Check, ColumnScore, Example, Finding, MarkedRow, TableCheck
from assay.report.outcomes import Judgement, outcomes, verdict
from assay.report.text import printable, row_list, share, visible
from assay.values.classes import CLASSES

_SPARSE_NAMED = 5
_RULES_NAMED = 5
_MOST_ROWS_NAMED = 10
_ROOM_FOR_ROWS = 130
_TESTED_ON = {"counted values": "counted values", "columns": "a copy of some columns", "copy": "a copy of the table"}


def not_checked(check: Check) -> list[str]:
    return check.rules_file.not_checked if check.rules_file else []


def whole_verdict(check: Check, found: list[Judgement]) -> str:
    """Adds to the verdict how many parts of the rules files Assay could not test."""
    left_out = len(not_checked(check))
    return ", ".join(filter(None, [verdict(found), f"{left_out:,} not checked" if left_out else ""]))


def where_tested(check: Check) -> Iterator[str]:
    """Does what `where_judged` does for all tables."""
    found = [
        replace(each, name=f"{each.name} in {table.name}") if len(check.tables) > 1 else each
        for table in check.tables
        for each in outcomes(check, table)
    ]
    return where_judged(found)


def where_judged(found: Iterable[Judgement]) -> Iterator[str]:
    """Says how many rules and metrics a database tested itself, and why it did not test the others."""
    names = defaultdict(list)
    for each in found:
        if each.tested_on:
            names[each.tested_on, each.why_not_in_database].append(each.name)
    if inside := names.pop(("database", None), []):
        others = sum(map(len, names.values()))
        yield f"The database ran {f'{len(inside):,} of ' if others else ''}{counted(len(inside) + others, 'test')}."
    for (tested_on, reason), own in names.items():
        since = f", since {reason}" if reason else ""
        yield printable(f"{first_few(own, _RULES_NAMED)}: tested on {_TESTED_ON[tested_on or 'copy']}{since}.")


def kind_label(kind: str) -> str:
    return KINDS[kind]


def place(finding: Finding) -> str:
    return "Whole rows" if finding.column is None else finding.column


def extent(finding: Finding) -> str:
    return counted(finding.count, "row" if finding.column is None else "cell")


def where(listed: Finding | Judgement, most: int) -> str:
    """Names the first rows: `id = 20, 30 and 3 more`, or if they have no keys, as `places` does."""
    return printable(key_list(listed.keys, listed.count, most)) or places(listed, most)


def where_briefly(listed: Judgement) -> str:
    """Names as many of the first rows as fit on about two lines of a page, and at least one."""
    tried = (where(listed, most) for most in range(_MOST_ROWS_NAMED, 1, -1))
    return next((text for text in tried if len(text) <= _ROOM_FOR_ROWS), where(listed, 1))


def places(listed: Finding | Judgement, most: int) -> str:
    """Lists the first places: `rows 5, 9 and 3 more`, or in a workbook `Orders!B8, B12 and 3 more`."""
    addresses, count = listed.addresses, listed.count
    if not addresses:
        return row_list(listed.rows, count, most)
    first, *others = addresses[: most + 1 if count == most + 1 else most]
    rest = count - 1 - len(others)
    named = ", ".join([printable(first), *(address.rpartition("!")[2] for address in others)])
    return f"{named} and {rest:,} more" if rest else named


def row_name(row: MarkedRow) -> str:
    return printable(key_cells(row.key) if row.key else row.address or str(row.row or "–"))


def type_label(column: ColumnScore) -> str:
    return CLASSES[column.class_].label if column.class_ else column.type


def score(value: float | None) -> str:
    """Rounds down, so that only a table with no fault shows 100."""
    if value is None:
        return "–"
    return "100" if value >= 100 else f"{math.floor(round(value * 10, 6)) / 10:.1f}"


def score_parts(table: TableCheck) -> list[tuple[str, str]]:
    """Gives each part's label and figure. A result of the first method has none."""
    parts = vars(table.score_parts) if table.score_parts else {}
    return [(name.capitalize(), score(value)) for name, value in parts.items()]


def sparse_columns(table: TableCheck) -> str:
    """Names the columns whose empty cells lower the score without being findings, the emptiest first."""
    listed = {finding.column for finding in table.findings if finding.kind == "missing"}
    sparse = [column for column in table.columns if column.empty > column.flagged and column.name not in listed]
    sparse.sort(key=lambda column: -column.empty)
    named = [f"{visible(column.name)} ({share(column.empty, table.rows)} empty)" for column in sparse[:_SPARSE_NAMED]]
    if rest := len(sparse) - len(named):
        named.append(f"and {counted(rest, 'more column')}")
    return ", ".join(named)


def flagged_cells(tables: Iterable[TableCheck]) -> int:
    return sum(column.flagged for table in tables for column in table.columns)


def findings_summary(tables: list[TableCheck]) -> str:
    """Gives words such as `3 findings in 12 cells`, or none where only rules were checked."""
    if not any(table.is_searched for table in tables):
        return ""
    findings, cells = sum(len(table.findings) for table in tables), flagged_cells(tables)
    words = counted(findings, "finding") if findings else "no findings"
    words += f" in {counted(cells, 'cell')}" if cells else ""
    dismissed = sum(table.dismissed for table in tables)
    return f"{words}, {dismissed:,} dismissed" if dismissed else words


def by_column(findings: Iterable[Finding]) -> dict[str | None, list[Finding]]:
    """Keeps the order of the findings, in which those that matter most come first."""
    groups: dict[str | None, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.column, []).append(finding)
    return groups


def telling_examples(finding: Finding | ChangeGroup) -> list[Example]:
    """Gives each value once. An empty cell tells nothing, unless a suggestion goes with it."""
    examples = (example for example in finding.examples if example.value or example.suggestion)
    return list({(example.value, example.suggestion): example for example in examples}.values())
