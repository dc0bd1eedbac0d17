"""A column's commonest patterns, each with an example."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import count_values
from assay.profiling.counted import CountedColumn
from assay.profiling.model import LengthSummary, PatternCount
from assay.profiling.survey import ColumnSurvey
from assay.values.buffers import as_numpy, from_numpy
from assay.values.counted import Counted
from assay.values.shapes import shapes

_SCHEMA = pa.schema([("shape", pa.string()), ("count", pa.int64()), ("value", pa.string())])
_PROSE_LENGTH = 20
_PROSE_SPACES = 2
_MOST_SHAPES_OF_A_FORMAT = 10
"""Long values with spaces that have no more shapes than this follow some format, and are not prose."""


def is_prose(survey: ColumnSurvey) -> bool:
    """Tells whether the values are long and have several words. Nearly each has its own pattern, then."""
    length = LengthSummary.of(survey.lengths)
    if not length or length.mean <= _PROSE_LENGTH or not len(survey.sample):
        return False
    spaces = as_numpy(pc.count_substring(survey.sample.trimmed, " "))
    return bool(spaces.mean() >= _PROSE_SPACES) and len(shapes(survey.sample.text).unique()) > _MOST_SHAPES_OF_A_FORMAT


def count_patterns(column: CountedColumn, survey: ColumnSurvey, top: int) -> tuple[list[PatternCount], int]:
    """Returns the commonest patterns, and the number of different ones."""
    engine = column.engine
    sampled = shapes(survey.sample.text)
    if column.is_one_batch:
        (rows,) = column.map(_shapes_of)
        encoded = rows["shape"].dictionary_encode()
        counts = np.bincount(as_numpy(encoded.indices), as_numpy(rows["count"])).astype(np.int64)
        commonest = Counted(encoded.dictionary, counts).commonest(top)
        distinct = len(counts)
    else:
        known = sampled.unique()
        are_few = 2 * len(known) <= len(sampled)
        shaped = column.transform(_SCHEMA, lambda values: _folded(values, known) if are_few else _shapes_of(values))
        counted = count_values(engine, shaped, "shape", "count")
        parts = engine.gather(counted, lambda batch: Counted.of(batch).commonest(top))
        commonest = Counted.joined(parts).commonest(top)
        distinct = counted.rows

    examples = _examples(survey.sample, sampled, commonest.text)
    if len(examples) < len(commonest):  # the sample lacks some patterns, so the column is searched for those
        others = pa.array([shape for shape in commonest.text.to_pylist() if shape not in examples])
        pick = functools.partial(_commonest_by_shape, wanted=others)
        found = pick(rows) if column.is_one_batch else Counted.joined(engine.gather(shaped, pick))
        found = found.commonest(len(found))
        examples |= _examples(found, shapes(found.text), others)
    return [PatternCount(shape, count, examples[shape]) for shape, count in commonest.pairs()], distinct


def _shapes_of(values: Counted) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([shapes(values.text), from_numpy(values.counts), values.text], schema=_SCHEMA)


def _folded(values: Counted, known: pa.Array) -> pa.RecordBatch:
    """Works as `_shapes_of` does, but gives each known shape one row. Its example will come from the sample."""
    rows = _shapes_of(values)
    places = as_numpy(pc.index_in(rows["shape"], known).fill_null(len(known)))
    counts = np.bincount(places, values.counts, len(known))[: len(known)].astype(np.int64)
    folded = pa.RecordBatch.from_arrays([known, from_numpy(counts), known], schema=_SCHEMA)
    return pa.concat_batches([folded.filter(from_numpy(counts > 0)), rows.filter(from_numpy(places == len(known)))])


def _examples(values: Counted, shaped: pa.Array, wanted: pa.Array) -> dict[str, str]:
    """Returns the first value that has each wanted shape, by shape. `shaped` holds the shapes of the values."""
    examples = values.text.take(pc.index_in(wanted, shaped)).to_pylist()
    return {shape: example for shape, example in zip(wanted.to_pylist(), examples, strict=True) if example}


def _commonest_by_shape(shaped: pa.RecordBatch, wanted: pa.Array) -> Counted:
    shaped = shaped.filter(pc.is_in(shaped["shape"], wanted))
    having = Counted(shaped["value"], as_numpy(shaped["count"])).commonest(len(shaped))
    return having.take(as_numpy(pc.index_in(wanted, shapes(having.text)).drop_null()))
