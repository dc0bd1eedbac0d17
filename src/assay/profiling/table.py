"""The profile of a table."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from assay.engine import BATCH_ROWS, Engine, Table, count_ahead, count_duplicate_rows
from assay.profiling.column import ColumnStudy, study_column
from assay.profiling.counted import CountedColumn
from assay.profiling.inference import infer
from assay.profiling.model import ColumnProfile, ProfileOptions, TableProfile
from assay.profiling.number_notation import marks_in_use
from assay.profiling.secret_settings import holds_secret_settings
from assay.profiling.typed import Hints, Trial
from assay.sources import Loaded, ReadContext
from assay.values.masking import Mask
from assay.values.types import Typing

_FEWEST_ROWS_FOR_THREADS = BATCH_ROWS // 8
"""On shorter columns, threads would only wait for Python's lock."""
_BYTES_TO_HASH_ANY_CELL = 8


def study_columns(
    loaded: Loaded, context: ReadContext, options: ProfileOptions, names: Sequence[str]
) -> Iterator[ColumnStudy]:
    """Yields a study of each named column. A study holds its counted values in memory until it is dropped."""
    hints = hints_for(loaded, context)

    def study(name: str) -> ColumnStudy:
        found = study_column(CountedColumn(context.engine, loaded.table, name), hints, options)
        is_secret = holds_secret_settings(context.engine, loaded.around(name), name)
        return replace(found, mask=Mask.WHOLE) if is_secret else found

    context.progress(f"Profiling {loaded.name}", 0, len(names) + 1)
    count_ahead(loaded.table, names)
    is_long = loaded.table.rows > _FEWEST_ROWS_FOR_THREADS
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
    """Returns the reading options that hold for a table. Pass `first_rows` if its rows are not in `loaded`."""
    around = loaded.log.texts_around
    table = first_rows or (lambda: around or loaded.table)
    options = loaded.log.registered.options if loaded.log.registered else context.options
    hints = Hints(
        day_first=options.day_first,
        decimal_comma=options.decimal_comma,
        reading=loaded.log.reading,
        latest_year=options.latest_year,
        binary_columns=frozenset(name for name, form in loaded.log.stored.items() if form.is_binary),
        marks_in_the_file=functools.cache(lambda: marks_in_use(table())) if loaded.log.reading.delimiter else frozenset,
    )

    def typing_around(name: str) -> Typing | None:
        if not around or name not in around.names:
            return None
        trial = Trial.of(CountedColumn(context.engine, around, name), hints)
        return infer(trial).typing if trial else None

    return replace(hints, typing_around=typing_around) if loaded.where else hints


def duplicate_rows(engine: Engine, table: Table, columns: Sequence[ColumnProfile]) -> int:
    """Counts the rows that repeat an earlier one. The profiles say which columns tell rows apart most cheaply."""
    if not columns or any(column.unique >= table.rows - 1 for column in columns):
        return 0
    # Ties by chance are rare once the columns hold twice the bits that number the rows. The rest is a margin.
    enough_bits = 3 * math.log2(table.rows)
    selective = []
    bits = 0.0
    for column in sorted(columns, key=_worth_as_key, reverse=True):
        selective.append(column.name)
        bits += math.log2(column.distinct + 1)
        if bits > enough_bits:
            break
    return count_duplicate_rows(engine, table, selective)


def _worth_as_key(column: ColumnProfile) -> float:
    """A column is worth more the more values it has, and the shorter they are to hash."""
    mean_length = column.length.mean if column.length else 0
    return math.log2(column.distinct + 1) ** 2 / (_BYTES_TO_HASH_ANY_CELL + mean_length)
