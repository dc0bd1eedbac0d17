"""Columns with few values, held as codes. They take a byte or two for each row, and are as good as counted."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from assay.engine.local import Engine
from assay.engine.table import with_columns
from assay.values.buffers import as_numpy, from_numpy, text_buffers

_FEW_VALUES = 16_000
"""Up to here a hash table stays in the processor's cache."""
_GLANCED_ROWS = 4_096


def estimated_distinct(sample: pa.Array) -> float:
    """Chao's estimate for the column that the sample is from. It picks a method, and has no part in an answer."""
    counts = as_numpy(sample.value_counts().field("counts"))
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    return float(len(counts) + once**2 / (2 * twice + 1))


def has_few_values(first: pa.Array) -> bool:
    """Judged by a column's first batch. A glance at its first rows rules out those where nearly all differ."""
    most = min(_FEW_VALUES, len(first) // 3)
    return estimated_distinct(first[:_GLANCED_ROWS]) < 10 * most and len(first.unique()) <= most


def with_codes(engine: Engine, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """For a local engine to store. The first batch says which columns of text are worth coding."""
    rest = filter(len, batches)
    if (first := next(rest, None)) is None:
        return iter(())
    is_long = len(first) >= _GLANCED_ROWS
    few = [is_long and column.type == pa.string() and has_few_values(column) for column in first.columns]

    def kernel(batch: pa.RecordBatch) -> pa.RecordBatch:
        pairs = zip(batch.columns, few, strict=True)
        return with_columns(batch.schema, [_coded(column) if is_few else column for column, is_few in pairs])

    whole = itertools.chain([first], rest)
    return engine.map(kernel, whole) if any(few) else whole


def _coded(column: pa.Array) -> pa.DictionaryArray:
    offsets, data = text_buffers(column)
    width = int(offsets[1])
    may_be_words = not column.null_count and width in (1, 2, 4, 8) and len(data) == width * len(column)
    if may_be_words and (np.diff(offsets) == width).all():
        coded = from_numpy(data.view(f"u{width}")).dictionary_encode()  # three times as fast as text
        values = coded.dictionary.view(pa.binary(width)).cast(pa.string())
    else:
        coded = column.dictionary_encode(null_encoding="encode")
        values = coded.dictionary
    codes = coded.indices.cast(pa.from_numpy_dtype(np.min_scalar_type(len(coded.dictionary))), safe=False)
    return pa.DictionaryArray.from_arrays(codes, values, safe=False)
