"""Dictionary-encodes text columns with few values. They then take a byte or two a row, and are quick to count."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from assay.engine.local import Engine
from assay.engine.table import with_columns
from assay.values.buffers import as_numpy, from_numpy, text_buffers

_FEW_VALUES = 16_000
"""A hash table of up to this many values stays in the processor's cache."""
_FEWEST_ROWS_PER_VALUE = 3
_GLANCED_ROWS = 4_096
_GLANCE_ERROR = 10
"""An estimate from a column's first rows is trusted only to within this factor."""


def estimated_distinct(sample: pa.Array) -> float:
    """Returns Chao's estimate of a column's distinct values. It only picks a method, and is never part of an answer."""
    counts = as_numpy(sample.value_counts().field("counts"))
    once = np.count_nonzero(counts == 1)
    twice = np.count_nonzero(counts == 2)
    return float(len(counts) + once**2 / (2 * twice + 1))


def has_few_values(first: pa.Array) -> bool:
    """Judges a column by its first batch. A glance at the first rows rules out a column where nearly all differ."""
    most = min(_FEW_VALUES, len(first) // _FEWEST_ROWS_PER_VALUE)
    return estimated_distinct(first[:_GLANCED_ROWS]) < _GLANCE_ERROR * most and len(first.unique()) <= most


def with_codes(engine: Engine, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Encodes the text columns that have few values in the first batch. Only a local engine can store these."""
    rest = filter(len, batches)
    if (first := next(rest, None)) is None:
        return iter(())
    is_long = len(first) >= _GLANCED_ROWS
    few = [is_long and column.type == pa.string() and has_few_values(column) for column in first.columns]

    def kernel(batch: pa.RecordBatch) -> pa.RecordBatch:
        pairs = zip(batch.columns, few, strict=True)
        return with_columns(batch.schema, [as_codes(column) if is_few else column for column, is_few in pairs])

    whole = itertools.chain([first], rest)
    return engine.map(kernel, whole) if any(few) else whole


def as_codes(column: pa.Array) -> pa.DictionaryArray:
    offsets, data = text_buffers(column)
    width = int(offsets[1])
    may_fit_integers = not column.null_count and width in (1, 2, 4, 8) and len(data) == width * len(column)
    if may_fit_integers and (np.diff(offsets) == width).all():
        # Texts that are all as long as an integer are hashed as integers, which is three times as fast.
        coded = from_numpy(data.view(f"u{width}")).dictionary_encode()
        values = coded.dictionary.view(pa.binary(width)).cast(pa.string())
    else:
        coded = column.dictionary_encode(null_encoding="encode")
        values = coded.dictionary
    codes = coded.indices.cast(pa.from_numpy_dtype(np.min_scalar_type(len(coded.dictionary))), safe=False)
    return pa.DictionaryArray.from_arrays(codes, values, safe=False)
