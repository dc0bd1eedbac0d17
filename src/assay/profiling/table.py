"""The profile of a table."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine import BATCH_ROWS, Engine, Table, count_ahead, count_duplicate_rows
from assay.profiling.column import ColumnStudy, study_column
from assay.profiling.counted import CountedColumn
from assay.profiling.model import ColumnProfile, ProfileOptions, TableProfile
from assay.profiling.typed import Hints
from assay.sources import Loaded, ReadContext
from assay.values.buffers import is_blank
from assay.values.counted import Counted, as_text
from assay.values.numbers import mark_evidence, parse_numbers

_NEIGHBOUR_ROWS = 1_000


def study_columns(
    loaded: Loaded, context: ReadContext, options: ProfileOptions, names: Sequence[str]
) -> Iterator[ColumnStudy]:
    """A study holds on to its counted values, and to their share of the memory."""
    hints = hints_for(loaded, context)

    def study(name: str) -> ColumnStudy:
        return study_column(CountedColumn(context.engine, loaded.table, name), hints, options)

    context.progress(f"Profiling {loaded.name}", 0, len(names) + 1)
    count_ahead(loaded.table, names)
    # Threads would only make short columns wait for Python's lock.
    is_long = loaded.table.rows > BATCH_ROWS // 8
    for done, column in enumerate(context.engine.overlap(study, names) if is_long else map(study, names), 1):
        context.progress(f"Profiling {loaded.name}", done, len(names) + 1)
        yield column


def profile_table(
    loaded: Loaded, context: ReadContext, options: ProfileOptions, studies: Iterable[ColumnStudy]
) -> TableProfile:
    columns = [study.shown(options) for study in studies]
    table = loaded.table.select([column.name for column in columns])
    repeats = duplicate_rows(context.engine, table, columns)
    return TableProfile(**loaded.description(), duplicate_rows=repeats, columns=columns)


def hints_for(loaded: Loaded, context: ReadContext) -> Hints:
    is_csv = loaded.log.reading.format == "csv"
    return Hints(
        day_first=context.options.day_first,
        decimal_comma=context.options.decimal_comma,
        reading=loaded.log.reading,
        neighbours_use_comma=functools.cache(lambda: _uses_decimal_comma(loaded.table) if is_csv else None),
    )


def _uses_decimal_comma(table: Table) -> bool | None:
    """One program wrote the whole file, so its columns of numbers share a decimal mark, if they agree on one."""
    marks = set()
    for column in pa.concat_batches(list(table.take(np.arange(min(_NEIGHBOUR_ROWS, table.rows))))).columns:
        column = as_text(column).fill_null("")
        values = Counted(column, np.ones(len(column), np.int64))
        evidence = mark_evidence(values)
        mark, other = sorted(("point", "comma"), key=evidence.__getitem__, reverse=True)
        filled = np.count_nonzero(~is_blank(column))
        numbers = np.count_nonzero(parse_numbers(values.trimmed, decimal_comma=mark == "comma").fits)
        if evidence[mark] > 10 * evidence[other] and 10 * evidence[mark] > filled and numbers > 0.9 * filled:
            marks.add(mark)
    return "comma" in marks if len(marks) == 1 else None


def duplicate_rows(engine: Engine, table: Table, columns: Sequence[ColumnProfile]) -> int:
    if not columns or any(column.unique >= table.rows - 1 for column in columns):
        return 0
    # Short columns are the cheapest to hash. Take enough of them to make a tie by chance unlikely.
    bits = {column.name: math.log2(column.distinct + 1) for column in columns}
    cheapest = sorted(
        columns, key=lambda column: -(bits[column.name] ** 2) / (8 + (column.length.mean if column.length else 0))
    )
    selective: list[str] = []
    for column in cheapest:
        selective.append(column.name)
        if sum(bits[name] for name in selective) > 3 * math.log2(table.rows):
            break
    return count_duplicate_rows(engine, table, selective)
