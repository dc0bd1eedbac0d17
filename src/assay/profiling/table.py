"""The profile of a table."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from assay.engine import BATCH_ROWS, Engine, Table, count_ahead, count_duplicate_rows
from assay.profiling.column import ColumnStudy, study_column
from assay.profiling.counted import CountedColumn
from assay.profiling.model import ColumnProfile, ProfileOptions, TableProfile
from assay.profiling.number_notation import marks_in_use
from assay.profiling.settings import holds_secret_settings
from assay.profiling.typed import Hints
from assay.sources import Loaded, ReadContext
from assay.values.masking import Mask


def study_columns(
    loaded: Loaded, context: ReadContext, options: ProfileOptions, names: Sequence[str]
) -> Iterator[ColumnStudy]:
    """A study holds on to its counted values, and to their share of the memory."""
    hints = hints_for(loaded, context)

    def study(name: str) -> ColumnStudy:
        found = study_column(CountedColumn(context.engine, loaded.table, name), hints, options)
        return replace(found, mask=Mask.WHOLE) if holds_secret_settings(context.engine, loaded.table, name) else found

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


def hints_for(loaded: Loaded, context: ReadContext, first_rows: Callable[[], Table] | None = None) -> Hints:
    """`first_rows` is for a source whose rows stream by, and so are not in `loaded`."""
    table = first_rows or (lambda: loaded.table)
    options = loaded.log.registered.options if loaded.log.registered else context.options
    return Hints(
        day_first=options.day_first,
        decimal_comma=options.decimal_comma,
        reading=loaded.log.reading,
        latest_year=options.latest_year,
        binary_columns=frozenset(name for name, form in loaded.log.stored.items() if form.is_binary),
        marks_in_the_file=functools.cache(lambda: marks_in_use(table())) if loaded.log.reading.delimiter else frozenset,
    )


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
