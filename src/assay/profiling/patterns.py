"""A column's commonest patterns, each with an example."""

import functools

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

_SCHEMA = pa.schema([("shape", pa.string()), ("count", pa.int64()), ("value", pa.string())])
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
    engine, sampled = column.engine, shapes(survey.sample.text)
    if column.is_one_batch:
        (rows,) = column.map(_shapes_of)
        encoded = rows[0].dictionary_encode()
        only = Counted(encoded.dictionary, np.bincount(as_numpy(encoded.indices), as_numpy(rows[1])).astype(np.int64))
        commonest, distinct = only.commonest(top), len(only)
    else:
        known = sampled.unique()
        are_few = 2 * len(known) <= len(sampled)
        shaped = column.transform(_SCHEMA, lambda values: _folded(values, known) if are_few else _shapes_of(values))
        counted = count_values(engine, shaped, "shape", "count")
        parts = engine.gather(counted, lambda batch: Counted.of(batch).commonest(top))
        commonest, distinct = Counted.joined(parts).commonest(top), counted.rows

    examples = _examples(survey.sample, sampled, commonest.text)
    if len(examples) < len(commonest):
        others = pa.array([shape for shape in commonest.text.to_pylist() if shape not in examples])
        pick = functools.partial(_commonest_by_shape, wanted=others)
        found = pick(rows) if column.is_one_batch else Counted.joined(engine.gather(shaped, pick))
        found = found.commonest(len(found))
        examples |= _examples(found, shapes(found.text), others)
    return [PatternCount(shape, count, examples[shape]) for shape, count in commonest.pairs()], distinct


def _shapes_of(values: Counted) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([shapes(values.text), from_numpy(values.counts), values.text], schema=_SCHEMA)


def _folded(values: Counted, known: pa.Array) -> pa.RecordBatch:
    """`_shapes_of`, with one row for each of the sample's shapes. Their examples come from the sample."""
    rows = _shapes_of(values)
    places = as_numpy(pc.index_in(rows[0], known).fill_null(len(known)))
    counts = np.bincount(places, values.counts, len(known))[: len(known)].astype(np.int64)
    folded = pa.RecordBatch.from_arrays([known, from_numpy(counts), known], schema=_SCHEMA)
    return pa.concat_batches([folded.filter(from_numpy(counts > 0)), rows.filter(from_numpy(places == len(known)))])


def _examples(values: Counted, shaped: pa.Array, wanted: pa.Array) -> dict[str, str]:
    """The first value that has each shape."""
    examples = values.text.take(pc.index_in(wanted, shaped)).to_pylist()
    return {shape: example for shape, example in zip(wanted.to_pylist(), examples, strict=True) if example}


def _commonest_by_shape(shaped: pa.RecordBatch, wanted: pa.Array) -> Counted:
    shaped = shaped.filter(pc.is_in(shaped[0], wanted))
    having = Counted(shaped[2], as_numpy(shaped[1])).commonest(len(shaped))
    return having.take(as_numpy(pc.index_in(wanted, shapes(having.text)).drop_null()))
