"""Rows in their standard form: a text column for each field, null where a value is missing."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.matching import standard
from assay.matching.model import Field, person_name_fields
from assay.matching.roles import ROLES
from assay.values.buffers import from_numpy
from assay.values.counted import as_text
from assay.values.placeholders import could_be_placeholders

ROW, SOURCE = "#row", "#source"
"""A row's number, from 1 through all the tables, and the number of its table, from 0."""
FULL_NAME = "#full name"
_FROM_FULL_NAMES = {
    "first_name": standard.first_of_full_name,
    "last_name": standard.last_of_full_name,
    "generation": standard.generation_of_full_name,
}
_ALSO_NAMES = pa.array(["Nan", "Nat", "Na", "Nil", "Null", "Blank", "X"])


def schema_of(fields: Sequence[Field]) -> pa.Schema:
    return pa.schema([(ROW, pa.int64()), (SOURCE, pa.int32()), *((field.name, pa.string()) for field in fields)])


def column_for(field: Field, names: Sequence[str]) -> str | None:
    """Which of a table's columns the field reads. Letter case does not count."""
    by_folded = {name.casefold(): name for name in names}
    wanted = (*field.columns, *field.full_names)
    return next(
        (name if name in names else by_folded[name.casefold()] for name in wanted if name.casefold() in by_folded), None
    )


def standardised(
    batch: pa.RecordBatch, fields: Sequence[Field], day_first: Mapping[str, bool], first_row: int = 1, source: int = 0
) -> pa.RecordBatch:
    """`day_first` holds the columns whose order of day and month is known."""
    columns = [from_numpy(np.arange(len(batch)) + first_row), from_numpy(np.full(len(batch), source, np.int32))]
    for field in fields:
        name = column_for(field, batch.schema.names)
        order = day_first.get(name or "", field.day_first)
        columns.append(_standard(batch[name], name, field, order) if name else pa.nulls(len(batch), pa.string()))
    return pa.record_batch(columns, schema_of(fields))


def full_names(records: pa.RecordBatch, fields: Sequence[Field]) -> pa.Array:
    """Each person's first and last name as one value, which is null where both are missing."""
    if not (names := [records[field.name].fill_null("") for field in person_name_fields(fields)]):
        return pa.nulls(len(records), pa.string())
    joined = pc.binary_join_element_wise(*names, "/")
    return pc.if_else(pc.is_in(joined, pa.array(["", "/"])), None, joined)


def counted_values(records: pa.RecordBatch, fields: Sequence[Field]) -> dict[str, pa.Array]:
    """All that `Frequencies` counts."""
    return {field.name: records[field.name] for field in fields} | {FULL_NAME: full_names(records, fields)}


def _standard(cells: pa.Array, column: str, field: Field, day_first: bool) -> pa.Array:
    encoded = as_text(cells).dictionary_encode()
    text = pc.utf8_trim_whitespace(encoded.dictionary)
    if (pc.max(pc.binary_length(text)).as_py() or 0) > standard.LONGEST:
        text = pc.utf8_slice_codeunits(text, 0, standard.LONGEST)
    is_missing = from_numpy(could_be_placeholders(text))
    if field.role in _FROM_FULL_NAMES:
        is_missing = pc.and_not(is_missing, pc.is_in(text, _ALSO_NAMES))
    is_whole = column.casefold() in map(str.casefold, field.columns)
    standardise = ROLES[field.role].standardise if is_whole else _FROM_FULL_NAMES[field.role]
    text = standardise(text) if standardise else standard.date(text, day_first=day_first, latest_year=field.latest_year)
    is_missing = pc.or_(is_missing, pc.is_in(text, pa.array(["", *field.missing])))
    return pc.if_else(is_missing, None, text).take(encoded.indices)
