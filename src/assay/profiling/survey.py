"""The first pass over a column's counted values: all that can be known without its type."""

from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from assay.profiling.counted import CountedColumn
from assay.profiling.model import Length
from assay.values import placeholders
from assay.values.buffers import as_numpy, fingerprints, is_ascii
from assay.values.counted import Counted

SAMPLE_SIZE = 400


@dataclass(frozen=True)
class Survey:
    filled: int
    distinct: int
    unique: int
    stray_spaces: int
    length: Length
    commonest: Counted
    rarest: Counted
    suspects: Counted
    """The values that could be placeholders. The fields below leave them out."""
    sample: Counted
    """Picked by hash and count, so the same on every run and engine."""
    extremes: list[str]
    """The first and last text by code point."""


@dataclass(frozen=True)
class _Partial:
    filled: int
    distinct: int
    unique: int
    stray_spaces: int
    characters: int
    shortest: int
    longest: int
    commonest: Counted
    rarest: Counted
    suspects: Counted
    sample: Counted
    extremes: list[str]


def survey(column: CountedColumn, top: int) -> Survey | None:
    """None if every cell is missing."""
    parts = list(column.map(lambda values: _survey_batch(values, top)))
    if not parts:
        return None
    filled = sum(part.filled for part in parts)
    commonest, rarest, sample = parts[0].commonest, parts[0].rarest, parts[0].sample
    if len(parts) > 1:
        commonest = Counted.joined(part.commonest for part in parts).commonest(top)
        rarest = Counted.joined(part.rarest for part in parts).rarest(top)
        sample = _sample(Counted.joined(part.sample for part in parts))
    extremes = sorted(text for part in parts for text in part.extremes)
    return Survey(
        filled=filled,
        distinct=sum(part.distinct for part in parts),
        unique=sum(part.unique for part in parts),
        stray_spaces=sum(part.stray_spaces for part in parts),
        length=Length(
            min(part.shortest for part in parts),
            max(part.longest for part in parts),
            sum(part.characters for part in parts) / filled,
        ),
        commonest=commonest,
        rarest=rarest,
        suspects=Counted.joined(part.suspects for part in parts),
        sample=sample,
        extremes=extremes[:1] + extremes[-1:],
    )


def _survey_batch(values: Counted, top: int) -> _Partial:
    sizes = as_numpy(pc.binary_length(values.text))
    lengths = sizes if is_ascii(values.text) else as_numpy(pc.utf8_length(values.text))
    trimmed_sizes = sizes if values.trimmed is values.text else as_numpy(pc.binary_length(values.trimmed))
    is_suspect = placeholders.could_be_placeholders(values.trimmed)
    others = values.where(~is_suspect)
    unique = int(np.count_nonzero(values.counts == 1))
    commonest = values.commonest(top)
    return _Partial(
        filled=values.rows,
        distinct=len(values),
        unique=unique,
        stray_spaces=int(values.counts[trimmed_sizes != sizes].sum()),
        characters=int(np.dot(lengths, values.counts)),
        shortest=int(lengths.min()),
        longest=int(lengths.max()),
        commonest=commonest,
        rarest=commonest if unique == len(values) else values.rarest(top),
        suspects=values.where(is_suspect),
        sample=_sample(others),
        extremes=list(pc.min_max(others.text).as_py().values()) if len(others) else [],
    )


def _sample(values: Counted) -> Counted:
    """Priority sampling: the more cells a value fills, the likelier it is in."""
    chance = (fingerprints(values.text) >> np.uint64(1)).view(np.int64)
    return values.first_by(chance // values.counts, SAMPLE_SIZE)
