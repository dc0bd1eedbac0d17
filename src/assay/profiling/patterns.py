"""A column's commonest patterns, each with an example."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import count_values
from assay.profiling.counted import CountedColumn
from assay.profiling.model import Length, PatternCount
from assay.profiling.survey import Survey
from assay.values.buffers import as_numpy, from_numpy
from assay.values.counted import Counted
from assay.values.shapes import shapes

_SCHEMA = pa.schema([("shape", pa.string()), ("count", pa.int64())])
_PROSE_LENGTH = 20


def is_prose(survey: Survey) -> bool:
    """Several words, and long. Nearly every such value has a pattern of its own, which tells nothing."""
    length = Length.of(survey.lengths)
    if not length or length.mean <= _PROSE_LENGTH or not len(survey.sample):
        return False
    spaces = as_numpy(pc.count_substring(survey.sample.trimmed, " "))
    return bool(spaces.mean() >= 2) and len(shapes(survey.sample.text).unique()) > 10


def count_patterns(column: CountedColumn, survey: Survey, top: int) -> tuple[list[PatternCount], int]:
    """The commonest patterns, and the number of different ones."""
    sampled = shapes(survey.sample.text)
    if column.is_one_batch:
        (only,) = column.map(lambda values: Counted.of(_shapes_of(values, folded=True)))
        commonest, distinct = only.commonest(top), len(only)
    else:
        are_few = 2 * len(sampled.unique()) <= len(sampled)
        partial = column.transform(_SCHEMA, lambda values: _shapes_of(values, folded=are_few))
        counted = count_values(column.engine, partial, "shape", "count")
        parts = column.engine.gather(counted, lambda batch: Counted.of(batch).commonest(top))
        commonest, distinct = Counted.joined(parts).commonest(top), counted.rows

    examples = _examples(survey.sample, sampled, commonest.text)
    if len(examples) < len(commonest):
        others = pa.array([shape for shape in commonest.text.to_pylist() if shape not in examples])
        found = Counted.joined(column.map(lambda values: _commonest_by_shape(values, others)))
        found = found.commonest(len(found))
        examples |= _examples(found, shapes(found.text), others)
    return [PatternCount(shape, count, examples[shape]) for shape, count in commonest.pairs()], distinct


def _shapes_of(values: Counted, *, folded: bool) -> pa.RecordBatch:
    shaped, counts = shapes(values.text), values.counts
    if folded:
        encoded = shaped.dictionary_encode()
        shaped, counts = encoded.dictionary, np.bincount(as_numpy(encoded.indices), counts).astype(np.int64)
    return pa.RecordBatch.from_arrays([shaped, from_numpy(counts)], schema=_SCHEMA)


def _examples(values: Counted, shaped: pa.Array, wanted: pa.Array) -> dict[str, str]:
    """The first value that has each shape."""
    examples = values.text.take(pc.index_in(wanted, shaped)).to_pylist()
    return {shape: example for shape, example in zip(wanted.to_pylist(), examples, strict=True) if example}


def _commonest_by_shape(values: Counted, wanted: pa.Array) -> Counted:
    having = values.where(as_numpy(pc.is_in(shapes(values.text), wanted)))
    having = having.commonest(len(having))
    return having.take(as_numpy(pc.index_in(wanted, shapes(having.text)).drop_null()))
