"""Numbers that are usual in their column, but lie far from all others of their group, as a bicycle of two tonnes."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.profiling.column import ColumnStudy
from assay.quality.findings.cells import CELLS
from assay.quality.findings.comparisons.typed_rows import FEWEST_ROWS, NUMBERS, TypedRows, around
from assay.quality.findings.flagged import Flagged, as_cells
from assay.quality.findings.model import Reason, suspect
from assay.quality.findings.outliers import CODE_HEADER, add_tallies, first_outlier, rounded, tallied
from assay.quality.findings.repeats import KEY_HEADER
from assay.values.buffers import Floats, Ints, as_numpy, from_numpy, where
from assay.values.conversion import as_numbers
from assay.values.counted import Counted, as_text
from assay.values.types import Typing

_MOST_GROUPS = 500
"""The counted numbers of all groups are held in memory."""
_NEIGHBOURS = 16
"""The categories are sought among this many of the nearest columns."""
_LEAST_EXPLAINED = 0.5
"""The groups must explain this share of the variance of the numbers' ranks, or they tell no more than the column."""
_BITS = 10
"""Numbers are rounded to this many binary digits, so that few are held."""
_DECILES = np.array([0.1, 0.5, 0.9])
_LEAST_DISTANCE = 5
"""An outlier is at least this many times as far from its group's median as the further decile is."""
_LEAST_FACTOR = 2
"""It is also twice or half the median, or as far from it as the column's quartiles are apart. Less is no blunder."""
_WIDEST = 4
"""Amounts whose outer deciles differ by more than this factor have no usual size to lie far from."""
_CONFIDENCE = 0.7
"""The value is possible in its column, so it may be a real exception."""


@dataclass(frozen=True)
class _Grouping:
    """Reads a column of numbers beside the column that sorts them into groups."""

    typing: Typing
    groups: pa.Array

    def read(self, batch: pa.RecordBatch) -> tuple[Ints, Floats]:
        """Gives each row's group, or -1 if it has none or no number, and its rounded number."""
        numbers = rounded(as_numbers(batch.column(0), self.typing), _BITS)
        groups = as_numpy(pc.index_in(as_text(batch.column(1)), self.groups).fill_null(-1))
        return np.where(np.abs(numbers) < np.finfo(np.float32).max, groups, -1), numbers

    def tally(self, batch: pa.RecordBatch) -> tuple[Ints, Ints]:
        """Counts the pairs of a group and a number. Each pair is packed into one integer."""
        groups, numbers = self.read(batch)
        bits = numbers[groups >= 0].astype(np.float32).view(np.uint32)
        return np.unique(groups[groups >= 0].astype(np.int64) << 32 | bits, return_counts=True)


def with_group_outliers(engine: Engine, table: Table, sample: TypedRows, columns: Sequence[Flagged]) -> list[Flagged]:
    by_name = {column.name: column for column in columns}
    for name, category in _groupings(sample, [by_name[name].study for name in sample.typings]):
        cells = _outliers(engine, table.select([name, category]), by_name[name].study, by_name[category].study)
        message = f"The value lies far from all others with the same {category}."
        by_name[name] = by_name[name].plus(engine, cells, [Reason("outlier", message, "in_group")])
    return list(by_name.values())


def _groupings(sample: TypedRows, studies: Sequence[ColumnStudy]) -> Iterator[tuple[str, str]]:
    """Pairs each measurement with the category that tells most about it, if that tells enough."""
    codes = {study.profile.name: _codes(sample, study.profile.name) for study in studies if _is_category(study)}
    names = [study.profile.name for study in studies if study.profile.name in codes or _is_measurement(study)]
    for position, name in enumerate(names):
        categories = [each for each in around(names, position, _NEIGHBOURS) if each in codes]
        if name in codes or not categories:
            continue
        numbers = sample.numbers(name)
        rows = np.flatnonzero(np.isfinite(numbers))
        _, places, counts = np.unique(numbers[rows], return_inverse=True, return_counts=True)
        if len(counts) < FEWEST_ROWS:
            continue
        ranks = (counts.cumsum() - counts / 2)[places]
        explained, category = max((_explained(ranks, codes[each][rows]), each) for each in categories)
        if explained >= _LEAST_EXPLAINED:
            yield name, category


def _is_category(study: ColumnStudy) -> bool:
    profile = study.profile
    is_label = profile.type in ("text", "boolean") or (profile.type == "integer" and KEY_HEADER.search(profile.name))
    return bool(is_label) and 1 < profile.distinct <= min(_MOST_GROUPS, study.counted.rows // FEWEST_ROWS)


def _is_measurement(study: ColumnStudy) -> bool:
    is_number = study.typing.type in NUMBERS and not study.typing.ambiguity
    return is_number and not CODE_HEADER.search(study.profile.name)


def _codes(sample: TypedRows, name: str) -> Ints:
    return as_numpy(sample.text(name).dictionary_encode().indices)


def _explained(ranks: Floats, groups: Ints) -> float:
    """Gives the share of the variance that lies between the groups, less what so many groups explain by chance."""
    sizes, sums = np.bincount(groups), np.bincount(groups, ranks)
    within = ranks @ ranks - (sums**2 / np.maximum(sizes, 1)).sum()
    freedom = len(ranks) - np.count_nonzero(sizes)
    return float(1 - within / freedom / ranks.var(ddof=1)) if freedom else 0.0


def _outliers(engine: Engine, pair: Table, study: ColumnStudy, category: ColumnStudy) -> Table:
    grouping = _Grouping(study.typing, Counted.joined(category.counted.map(lambda values: values)).text)
    keys, counts = functools.reduce(add_tallies, engine.gather(pair, grouping.tally))
    groups, numbers = keys >> 32, keys.astype(np.uint32).view(np.float32).astype(float)
    low, medians, high = _deciles(groups, numbers, counts, len(grouping.groups))
    spreads = np.where((low < medians) & (medians < high), np.maximum(high - medians, medians - low), np.nan)
    is_wide = (low >= 0) & (high > _WIDEST * low)
    distances = (numbers - medians[groups]) / spreads[groups]
    below, above = (_first_far(side * distances, counts) for side in (-1, 1))
    if not np.isfinite([below, above]).any():
        return engine.store(CELLS, [])
    quartile_range = float(study.profile.q3 or 0) - float(study.profile.q1 or 0)

    def far(batch: pa.RecordBatch, before: int) -> pa.RecordBatch:
        groups, numbers = grouping.read(batch)
        median = medians[groups]
        distances = (numbers - median) / spreads[groups]
        smaller, larger = np.sort(np.abs([numbers, median]), axis=0)
        is_blunder = (larger >= _LEAST_FACTOR * smaller) | (np.abs(numbers - median) >= quartile_range)
        is_far = (groups >= 0) & ~is_wide[groups] & is_blunder & ((distances >= above) | (distances <= -below))
        cells = suspect(as_text(where(batch.column(0), is_far)), confidence=_CONFIDENCE)
        return as_cells(from_numpy(np.flatnonzero(is_far) + before + 1), cells)

    return engine.transform(pair, CELLS, far)


def _deciles(groups: Ints, numbers: Floats, counts: Ints, size: int) -> Floats:
    """Gives the groups' first deciles, their medians and their ninth deciles. Those of a small group are NaN."""
    order = np.lexsort([numbers, groups])
    sizes = np.bincount(groups, counts, minlength=size)
    ranks = (sizes.cumsum() - sizes)[:, None] + sizes[:, None] * _DECILES
    return np.where(sizes >= FEWEST_ROWS, numbers[order][np.searchsorted(counts[order].cumsum(), ranks)].T, np.nan)


def _first_far(distances: Floats, counts: Ints) -> float:
    """Pools the groups, so that a tail which all of them have is seen to be one."""
    steps, cells = tallied(rounded(distances[distances > 0], _BITS), counts[distances > 0])
    first = first_outlier(steps, cells, int(counts[np.isfinite(distances)].sum()))
    return max(first * (1 - 2.0**-_BITS), _LEAST_DISTANCE)
