"""A diff in sentences, which its terminal summary, its page and its JUnit report share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from assay.diffing.model import CellChange, ColumnDiff, Diff, RowPattern, TableDiff
from assay.phrases import counted, first_few
from assay.quality.key_words import key_list
from assay.quality.model import RowKey
from assay.report.text import line_list, printable

_NAMES_LISTED = 8
_KEYS_LISTED = 5
_KEY_SOURCES = {"given": "", "declared": ", the declared key", "found": ", which Assay found to be the key"}


@dataclass(frozen=True)
class Statement:
    """One thing that a diff has to say. `subject` and `rest` together are a sentence without its full stop."""

    topic: str
    """`tables`, `rows`, `columns`, `keys`, or `cells` if the subject is a column whose cells changed."""
    subject: str
    rest: str
    details: Sequence[str] = ()
    is_difference: bool = True
    example: CellChange | None = None

    def __str__(self) -> str:
        return f"{self.subject} {self.rest}"


def verdict(diff: Diff) -> str:
    """Says in a sentence how far the two sides agree."""
    if len(diff.tables) == 1 and not (diff.tables_only_left or diff.tables_only_right):
        return extent(diff.tables[0], diff.tolerance)
    differing = sum(not table.equal for table in diff.tables)
    lone = len(diff.tables_only_left) + len(diff.tables_only_right)
    if diff.equal:
        rows = counted(sum(table.left_rows for table in diff.tables), "row")
        return f"All {len(diff.tables):,} tables agree, in {rows}{_within(diff.tolerance)}."
    compared = f"{differing:,} of {counted(len(diff.tables), 'table')} {_verb(differing, 'differs', 'differ')}"
    if not lone:
        return f"{compared}."
    one_sided = f"{counted(lone, 'table')} {_verb(lone, 'is', 'are')} only on one side."
    return f"{compared}, and {one_sided}" if diff.tables else one_sided


def extent(table: TableDiff, tolerance: float = 0) -> str:
    lone_columns = len(table.columns_only_left) + len(table.columns_only_right)
    counts = [
        (table.changed, "row", "changed"),
        (table.only_left, "row", "only on the left"),
        (table.only_right, "row", "only on the right"),
        (lone_columns, "column", "only on one side"),
    ]
    if parts := [f"{counted(count, noun)} {what}" for count, noun, what in counts if count]:
        return f"{', '.join(parts)}." + (" All other cells agree." if lone_columns and len(parts) == 1 else "")
    if not table.left_rows:
        return "Neither side has a row."
    size = f"{counted(table.left_rows, 'row')} of {counted(table.columns_compared, 'column')}"
    return f"{size} {_verb(table.left_rows, 'agrees', 'agree')}{_within(tolerance)}."


def remarks(table: TableDiff) -> Iterator[str]:
    """Yields sentences on what was not read of either side, and so not compared."""
    for label, side in (("left", table.left), ("right", table.right)):
        for kind, lines in (("skipped as no data", side.skipped), ("left out as malformed", side.malformed)):
            if lines.count:
                yield f"On the {label}, {kind}: {line_list(lines.lines, lines.count, _KEYS_LISTED)}."
        yield from (f"On the {label}: {printable(note)}" for note in side.notes)


def is_worth_showing(table: TableDiff) -> bool:
    """Among several tables, one that simply agrees is only named."""
    return any(statements(table)) or any(remarks(table)) or bool(table.notes)


def method(table: TableDiff) -> Iterator[str]:
    """Yields sentences on how the tables were compared."""
    if table.key_source:
        yield f"Rows are paired by {_names(table.key)}{_KEY_SOURCES[table.key_source]}."
    else:
        yield "No key was found, so whole rows are compared, and a changed row counts once for each side."
    if table.columns_ignored:
        yield f"Ignored: {_names(table.columns_ignored)}."
    if table.fetched_rows is not None:
        yield f"The rows were summed in the database, and {table.fetched_rows:,} of them were fetched."
    yield from map(printable, table.notes)


def lone_tables(diff: Diff) -> Iterator[Statement]:
    for side, names in (("left", diff.tables_only_left), ("right", diff.tables_only_right)):
        if names:
            rest = f"{_verb(len(names), 'is', 'are')} only on the {side}"
            yield Statement("tables", counted(len(names), "table"), rest, [_names(names)])


def statements(table: TableDiff) -> Iterator[Statement]:
    """Yields the differences, and then what else is worth knowing."""
    for column in table.columns:
        yield _of_cells(table, column)
    yield from _of_lone_rows(table, "left", table.only_left, table.rows_only_left, table.only_left_pattern)
    yield from _of_lone_rows(table, "right", table.only_right, table.rows_only_right, table.only_right_pattern)
    yield from _of_lone_columns(table)
    for each in table.type_changes:
        rest = f"has the type {each.right}, where it had {each.left}"
        is_changed = any(column.name == each.column for column in table.columns) or (not table.key and not table.equal)
        yield Statement(
            "columns", printable(each.column), rest if is_changed else f"{rest}, with the same values", (), False
        )
    if count := table.repeated_keys:
        rest = f"{_verb(count, 'is', 'are')} in several rows of one side, and those rows are compared whole"
        yield Statement("keys", counted(count, "key"), rest, is_difference=False)
    if count := table.null_keys:
        rest = f"{_verb(count, 'has', 'have')} a null in the key, which is paired with a null"
        yield Statement("keys", counted(count, "row"), rest, is_difference=False)


def _of_cells(table: TableDiff, column: ColumnDiff) -> Statement:
    name, rows = printable(column.name), counted(column.changed, "row")
    if column.changed == table.changed > 1:
        rows = "both changed rows" if column.changed == 2 else f"all {column.changed:,} changed rows"
    example = next((row.cells[column.name] for row in table.changed_rows if column.name in row.cells), None)
    keys = _keys([row.key for row in table.changed_rows if column.name in row.cells], column.changed)
    details = [*_in_common(column.rows), *keys]
    if column.patterns and column.patterns[0].count == column.changed:
        return Statement("cells", name, f"{printable(column.patterns[0].text)} in {rows}", details, example=example)
    ways = [f"It {printable(each.text)} in {counted(each.count, 'row')}." for each in column.patterns]
    return Statement("cells", name, f"differs in {rows}", [*ways, *details], example=example)


def _of_lone_rows(
    table: TableDiff, side: str, count: int, rows: Sequence[RowKey], pattern: RowPattern | None
) -> Iterator[Statement]:
    if count:
        keys = [{name: row[name] for name in table.key} for row in rows] if table.key else []
        rest = f"{_verb(count, 'is', 'are')} only on the {side}"
        yield Statement("rows", counted(count, "row"), rest, [*_in_common(pattern), *_keys(keys, count)])


def _of_lone_columns(table: TableDiff) -> Iterator[Statement]:
    left, right = table.columns_only_left, table.columns_only_right
    advice = (
        [printable(f"If it was {left[0]}, pass --rename {left[0]}={right[0]}.")] if len(left) == len(right) == 1 else []
    )
    advice = advice or ["To leave such columns out, pass --ignore."]
    for side, names, details in (("left", left, [] if right else advice), ("right", right, advice)):
        if names:
            rest = f"{_verb(len(names), 'is a column', 'are columns')} only on the {side}"
            yield Statement("columns", _names(names), rest, details)


def _in_common(pattern: RowPattern | None) -> list[str]:
    return [printable(f"In all of them, {pattern.column} {pattern.text}.")] if pattern else []


def _keys(keys: Sequence[RowKey], count: int) -> list[str]:
    return [printable(key_list(keys, count, _KEYS_LISTED))] if keys else []


def _names(names: Sequence[str]) -> str:
    return printable(first_few(names, _NAMES_LISTED))


def _within(tolerance: float) -> str:
    return f", with numbers up to {tolerance:g} apart" if tolerance else ""


def _verb(count: int, singular: str, plural: str) -> str:
    return singular if count == 1 else plural
