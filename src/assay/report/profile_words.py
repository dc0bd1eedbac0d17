"""A profile's facts as phrases, worded alike in the terminal and on the page."""

from assay.phrases import counted
from assay.profiling.model import ColumnProfile, TableProfile, ValueCount
from assay.report.text import short_number
from assay.values.classes import CLASSES

_COMMON_SHARE = 0.02
_DATE_LENGTH = len("YYYY-MM-DD")


def size(table: TableProfile) -> str:
    return f"{counted(table.rows, 'row')} × {counted(len(table.columns), 'column')}"


def class_label(column: ColumnProfile) -> str | None:
    return CLASSES[column.class_].label if column.class_ else None


def filled(column: ColumnProfile, rows: int) -> int:
    """Counts the cells that hold a value, valid or not. A placeholder such as N/A is no value."""
    return rows - column.missing - column.placeholders


def typical_values(column: ColumnProfile) -> list[ValueCount]:
    """Returns the most frequent values, without placeholders and invalid ones."""
    unreal = {entry.value for entry in (*column.placeholder_values, *column.invalid_values)}
    return [entry for entry in column.values if entry.value not in unreal]


def is_common(entry: ValueCount, rows: int) -> bool:
    """Returns whether a value's share is worth stating. One that hardly repeats is only an example."""
    return entry.count > 1 and entry.count >= rows * _COMMON_SHARE


def value_range(column: ColumnProfile) -> tuple[str, str] | None:
    """Returns a column's least and greatest value, if they describe it better than its most frequent values do."""
    if column.min is None or column.max is None or column.min == column.max or column.masked:
        return None
    if column.type in ("integer", "decimal"):
        return short_number(column.min), short_number(column.max)
    first_day, last_day = column.min[:_DATE_LENGTH], column.max[:_DATE_LENGTH]
    if column.type == "timestamp" and first_day != last_day:
        return first_day, last_day
    if column.type == "timestamp":
        return column.min.replace("T", " "), column.max[_DATE_LENGTH + 1 :]
    if column.type in ("date", "time"):
        return column.min, column.max
    return None
