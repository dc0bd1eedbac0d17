"""The first pass over a column's counted values: all that can be known without its type."""

import functools
import operator
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from assay.profiling.counted import CountedColumn
from assay.values import placeholders
from assay.values.buffers import fingerprints, text_buffers
from assay.values.counted import Counted

_SAMPLE_SIZE = 400


class ColumnSurvey(NamedTuple):
    """What is known of a column before its type is. Missing cells are left out of every figure."""

    lengths: Counter[int]
    """The cells that are not missing, counted by their length."""
    distinct: int
    unique: int
    stray_spaces: int
    commonest: Counted
    rarest: Counted
    suspects: Counted
    """The values that could be placeholders. The fields below leave them out."""
    sample: Counted
    """Some distinct values. They are picked by hash and count, and so are the same on every run and engine."""
    extremes: list[str]
    """The first and last text by code point."""

    @property
    def filled(self) -> int:
        return self.lengths.total()


def survey(column: CountedColumn, top: int) -> ColumnSurvey | None:
    """Makes the first pass over a column. Returns None if every cell is missing."""
    merge = functools.partial(_merged, top=top)
    parts = list(column.map(lambda values: _survey_batch(values, top), merge))
    return merge(parts) if parts else None


def _merged(parts: list[ColumnSurvey], top: int) -> ColumnSurvey:
    if len(parts) == 1:
        return parts[0]
    extremes = sorted(text for part in parts for text in part.extremes)
    return ColumnSurvey(
        lengths=functools.reduce(operator.iadd, (part.lengths for part in parts), Counter()),
        distinct=sum(part.distinct for part in parts),
        unique=sum(part.unique for part in parts),
        stray_spaces=sum(part.stray_spaces for part in parts),
        commonest=Counted.joined(part.commonest for part in parts).commonest(top),
        rarest=Counted.joined(part.rarest for part in parts).rarest(top),
        suspects=Counted.joined(part.suspects for part in parts),
        sample=_sample(Counted.joined(part.sample for part in parts)),
        extremes=extremes[:1] + extremes[-1:],
    )


def _survey_batch(values: Counted, top: int) -> ColumnSurvey:
    is_suspect = placeholders.could_be_placeholders(values.trimmed)
    others = values.where(~is_suspect)
    commonest = values.commonest(top)
    stray_spaces = 0
    if values.trimmed is not values.text:
        is_padded = np.diff(text_buffers(values.trimmed)[0]) != np.diff(text_buffers(values.text)[0])
        stray_spaces = int(np.dot(values.counts, is_padded))
    return ColumnSurvey(
        lengths=values.lengths(),
        distinct=len(values),
        unique=int(np.count_nonzero(values.counts == 1)),
        stray_spaces=stray_spaces,
        commonest=commonest,
        rarest=commonest if values.rows == len(values) else values.rarest(top),
        suspects=values.where(is_suspect),
        sample=_sample(others),
        extremes=list(pc.min_max(others.text).as_py().values()) if len(others) else [],
    )


def _sample(values: Counted) -> Counted:
    """Picks values by priority sampling: the more cells a value fills, the likelier it is to be picked."""
    chance = (fingerprints(values.text) >> np.uint64(1)).view(np.int64)
    rank = chance if values.rows == len(values) else chance // values.counts
    if len(values) > 8 * _SAMPLE_SIZE:
        # Hashes are spread evenly, so about twice the sample is below this bar. That is quicker than selecting.
        likely = np.flatnonzero(rank < 2**63 // len(values) * 2 * _SAMPLE_SIZE)
        if len(likely) >= _SAMPLE_SIZE:
            return values.take(likely).first_by(rank[likely], _SAMPLE_SIZE)
    return values.first_by(rank, _SAMPLE_SIZE)
