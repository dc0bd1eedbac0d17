"""Repeated values in a column that is nearly a key, and repeated rows."""

import functools
import math
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table, least_per_key, look_up, possible_repeats, transform_groups
from assay.profiling.column import ColumnStudy
from assay.quality.findings.cells import CELLS
from assay.quality.findings.column import Column
from assay.quality.findings.flagged import as_cells
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.counted import as_text

DUPLICATE_ROW = Reason("duplicate_row", "The row repeats an earlier one in every column.")
_MOST_REPEATS = 0.05
"""A column in which more values repeat, apart from whole rows that do, is no key."""
_FEWEST_CELLS = 20
_MOST_REPEATS_BY_NAME = 0.01
"""An id of something else may well repeat, so a header counts only up to this share, or in the first column."""
_RARER_THAN_CHANCE, _SLACK = 5, 4
"""A key has a fifth of the repeats that chance would give, where chance would give several."""
_AS_BY_CHANCE = 5
"""Ids that refer to another table, some often, repeat up to this many times as much as random numbers would."""
_LEAST_DISTINCT = 0.5
"""With fewer different values, copied rows cannot be what keeps a column from being a key."""
_ONLY_COPIES = 2.01
"""If a cell's value stands in no more rows than this on average, its column repeats only in copied rows."""
_IDENTIFYING = ("email", "uuid", "us_ssn", "uk_nino", "imei", "vin")
KEY_HEADER = re.compile(r"(?i:(^|[\W_])(id|key|uuid|guid))$|[a-z](Id|ID|Key)$")
_ENDS_IN_ID = re.compile(r"(?i)[a-z]{3}(?<!pa)id$")


def is_id(column: Column) -> bool:
    """Tells whether whole numbers name things, and so have no size."""
    is_unique = column.profile.unique == column.filled
    is_named = KEY_HEADER.search(column.name) or column.name.lower().startswith("id_")
    return column.type == "integer" and bool(is_named or (is_unique and _ENDS_IN_ID.search(column.name)))


def in_key(column: Column, duplicate_rows: int) -> Iterator[Suspects]:
    profile = column.profile
    repeats = column.filled - (profile.distinct - len(column.typing.placeholders))
    if column.filled < _FEWEST_CELLS or not duplicate_rows < repeats <= _MOST_REPEATS * column.filled + duplicate_rows:
        return
    if profile.distinct < _LEAST_DISTINCT * column.filled:
        return
    if column.type in ("integer", "text") and _is_meant_to_be_unique(column, repeats - duplicate_rows):
        reason = Reason("repeated_key", "The value occurs more than once, in a column that is otherwise a key.")
        yield Suspects(reason, lambda values: suspect(values.where(values.counts > 1).text))


def _is_meant_to_be_unique(column: Column, repeats: int) -> bool:
    """Names and amounts repeat by chance. A key repeats far less than values drawn at random from its range would."""
    profile = column.profile
    if isinstance(profile.q1, float) and isinstance(profile.q3, float):
        by_chance = column.filled**2 / (4 * max(profile.q3 - profile.q1, 1))
        if by_chance >= _RARER_THAN_CHANCE * repeats + _SLACK:
            return True
        if not column.is_first and repeats <= _AS_BY_CHANCE * by_chance:  # as the users in a log do
            return False
    is_named = bool(KEY_HEADER.search(column.name)) and not column.is_prose
    is_very_rare = repeats <= max(_MOST_REPEATS_BY_NAME * column.filled, 1)
    return (is_named or column.class_name in _IDENTIFYING) and (is_very_rare or column.is_first)


def duplicated_rows(engine: Engine, table: Table, studies: Sequence[ColumnStudy], count: int) -> Table:
    """Returns each copy after the first, unless the columns have so few values that rows are bound to repeat."""
    if not count or _RARER_THAN_CHANCE * _pairs_equal_by_chance(studies, table.rows) > count:
        return engine.store(CELLS, [])
    names = [f"c{position}" for position in range(len(table.names))]
    schema = pa.schema({"row": pa.int64(), **dict.fromkeys(names, pa.string())})
    tied = possible_repeats(engine, table.rename(names).numbered(), names)
    text = tied.derive(schema, lambda batch, _: pa.record_batch([batch[0], *map(as_text, batch.columns[1:])], schema))
    keep_first = functools.partial(least_per_key, keys=names, by="row")
    firsts = engine.transform(text, schema, lambda batch, _: keep_first(batch))
    firsts = transform_groups(engine, firsts, names, schema, keep_first)
    copies = look_up(engine, text.select(["row"]), firsts, ["row"], "anti")
    return engine.sort(copies, ["row"]).derive(CELLS, _as_cells)


def _as_cells(rows: pa.RecordBatch, _: int) -> pa.RecordBatch:
    return as_cells(rows["row"], suspect(pa.repeat("", len(rows))))


def _pairs_equal_by_chance(studies: Sequence[ColumnStudy], rows: int) -> float:
    def chance_of_a_tie(study: ColumnStudy) -> float:
        squares = sum(study.counted.map(lambda values: float(np.square(values.counts / rows).sum())))
        return squares + (study.profile.missing / rows) ** 2

    chances = [chance_of_a_tie(study) for study in studies]
    # A column whose only repeats are the copies themselves says that chance had no part.
    return 0 if len(chances) > 1 and min(chances) * rows <= _ONLY_COPIES else rows**2 / 2 * math.prod(chances)
