"""CSV rows with too few or too many cells, for those who want them padded and cut."""

import itertools

import numpy as np
import pyarrow as pa
import pyarrow.csv

from assay.sources.csv.dialect import Dialect


def fitted(rows: pa.RecordBatch, misfits: list[pa.csv.InvalidRow], dialect: Dialect) -> pa.RecordBatch:
    """The rows, with the misfits in their places."""
    by_width = sorted(misfits, key=_width)
    parts = [_parsed(list(alike), rows.schema, dialect) for _, alike in itertools.groupby(by_width, _width)]
    theirs = np.array([row.number - 1 for row in by_width])
    places = np.concatenate([np.setdiff1d(np.arange(len(rows) + len(theirs)), theirs), theirs])
    return pa.concat_batches([rows, *parts]).take(np.argsort(places))


def _width(row: pa.csv.InvalidRow) -> int:
    return int(row.actual_columns)


def _parsed(alike: list[pa.csv.InvalidRow], schema: pa.Schema, dialect: Dialect) -> pa.RecordBatch:
    text = "".join(f"{row.text}\n" for row in alike).encode()
    table = pa.csv.read_csv(
        pa.BufferReader(text),
        pa.csv.ReadOptions(
            column_names=list(map(str, range(_width(alike[0])))), use_threads=False, block_size=len(text) + 1
        ),
        pa.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote or False,
            escape_char=dialect.escape or False,
            ignore_empty_lines=False,
        ),
        pa.csv.ConvertOptions(default_column_type=pa.string()),
    )
    cells = [column.combine_chunks() for column in table.columns[: len(schema)]]
    return pa.record_batch(cells + [pa.nulls(len(alike), pa.string())] * (len(schema) - len(cells)), schema)
