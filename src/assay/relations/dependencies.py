"""Approximate dependencies: columns whose value follows, in nearly every row, from that of another."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from assay.engine import BATCH_ROWS, Table
from assay.profiling.column import ColumnStudy
from assay.values.buffers import Floats, Ints, as_numpy, from_numpy, is_blank, trim
from assay.values.conversion import as_numbers
from assay.values.counted import as_text

Codes = NDArray[np.int32]
"""A number for each value, and -1 for a missing one."""

_SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS = 2_000_000, 2_000
"""The sample is held in memory, so a wider table gives fewer rows."""
_SCREENED_PAIRS, _FEWEST_SCREENED_PAIRS = 96, 5
"""So many pairs of rows show their agreement to about a tenth. With fewer than five, luck decides."""
_LEAST_LIFT = 0.2
"""Screening keeps a pair of columns whose rows agree this much more often than by chance."""
_LEAST_STRENGTH = 1 / 3
"""Columns that are merely correlated stay below this."""
_ROWS_PER_REPEAT = 5
"""A column takes part only if at least one of this many cells repeats a value."""
_ROWS_PER_LISTED_DECIMAL = 10
"""Decimals come from a list, and not from measuring, if each has this many rows on average."""
_NEIGHBOURS = 500
"""How many columns on either side of a determinant are screened."""
_CANDIDATES = 12
"""How many determinants of one column are measured after screening."""
_FEWEST_CONFIRMATIONS = 20
"""Fewer rows that repeat a value cannot tell a dependency from chance."""
_ORDERED = ("integer", "decimal", "date", "timestamp")
_DISSENTERS_PER_CORRECTION = 4
"""A running total is corrected downwards now and then, but far less often than it meets another by coincidence."""


def numbered_text(table: Table, /, **sources: str) -> Table:
    """Gives `row`, from 1, and some columns as text under new names. A missing cell is the empty text."""
    schema, cells = pa.schema(dict.fromkeys(sources, pa.string())), table.select(list(sources.values()))
    return cells.derive(schema, lambda batch, _: pa.record_batch([*map(text_of, batch.columns)], schema)).numbered()


def text_of(cells: pa.Array) -> pa.Array:
    """Gives cells as text. A missing cell is the empty text."""
    text = as_text(cells).fill_null("")
    return text if trim(text) is text else pc.if_else(from_numpy(is_blank(text)), "", text)


@dataclass(frozen=True)
class Dependency:
    """Rows that share a value of the determinant are a group. Rows that miss either value are left out."""

    determinant: str
    dependent: str
    agreement: float
    """Of the rows beyond each group's first, the share that hold the group's commonest value."""
    chance: float
    """The share of the dependent's commonest value in the whole column."""
    confirmations: int
    """The number of rows beyond each group's first."""
    groups: int
    """The number of groups that have several rows."""
    is_whole: bool
    """Whether the figures are of all the table's rows."""

    @property
    def strength(self) -> float:
        """0 where the determinant tells nothing, and 1 where it tells all."""
        return (self.agreement - self.chance) / (1 - self.chance)


def find_dependencies(table: Table, studies: Sequence[ColumnStudy]) -> list[Dependency]:
    """Finds the dependencies of some strength, measured on the first rows."""
    varied = [study for study in studies if study.profile.distinct > 1 and _repeats(study, table.rows)]
    if len(varied) < 2:
        return []
    rows = min(table.rows, BATCH_ROWS, max(_SAMPLE_CELLS // len(varied), _FEWEST_SAMPLE_ROWS))
    cells = table.select([study.profile.name for study in varied]).head(rows).to_arrow()
    codes = _coded(cells, varied)

    @functools.cache
    def numbers(position: int) -> Floats | None:
        typing = varied[position].typing
        return as_numbers(cells[position].combine_chunks(), typing) if typing.type in _ORDERED else None

    found = []
    for dependent, determinants in _screened(codes, [_may_determine(study) for study in varied]).items():
        for determinant in determinants:
            names = varied[determinant].profile.name, varied[dependent].profile.name
            each = _measured(codes[:, determinant], codes[:, dependent], *names, is_whole=rows == table.rows)
            if not each or each.strength <= _LEAST_STRENGTH:
                continue
            keys = numbers(determinant) if each.agreement < 1 else None
            if keys is None or not (
                _is_running_total(keys, codes[:, dependent], each) or _is_offset(keys, numbers(dependent))
            ):
                found.append(each)
    return found


def _repeats(study: ColumnStudy, rows: int) -> bool:
    profile = study.profile
    filled = rows - profile.missing - profile.placeholders
    return filled - profile.distinct >= max(_FEWEST_CONFIRMATIONS, filled // _ROWS_PER_REPEAT)


def _may_determine(study: ColumnStudy) -> bool:
    """Measurements are equal by coincidence, unless they come from a short list, as prices do."""
    return study.typing.type != "decimal" or _ROWS_PER_LISTED_DECIMAL * study.profile.distinct <= study.counted.rows


def _is_running_total(totals: Floats, series: Codes, dependency: Dependency) -> bool:
    """Tells whether the determinant only counts upwards, or downwards, for each value of the dependent.

    Such a total repeats while it stands still, and two series reach the same figure by coincidence. A wrong cell would
    put its row into a series where it is out of order, but these dissenters are in order.
    """
    dissenters = (1 - dependency.agreement) * dependency.confirmations
    order = _stable_order(series)
    steps = np.diff(totals[order])[np.diff(series[order]) == 0]
    # An id by which the whole table is sorted is in order in every series too.
    is_sorted = _turns(np.diff(totals)) < np.count_nonzero(np.bincount(series + 1)) / 2
    return not is_sorted and _DISSENTERS_PER_CORRECTION * _turns(steps) < dissenters


def _is_offset(keys: Floats, values: Floats | None) -> bool:
    """Tells whether the dependent is mostly its determinant plus a constant, as a due date is on the usual terms.

    Rows with one value of the determinant then agree for no reason of their own, and other terms are no fault.
    """
    if values is None:
        return False
    offsets = (values - keys)[np.isfinite(values - keys)]
    return len(offsets) > 0 and 2 * int(np.count_nonzero(offsets == np.median(offsets))) > len(offsets)


def _turns(steps: Floats) -> int:
    """Counts the steps that go against the general direction."""
    return int(min((steps < 0).sum(), (steps > 0).sum()))


def _coded(cells: pa.Table, studies: Sequence[ColumnStudy]) -> Codes:
    codes = np.empty((len(cells), len(studies)), np.int32, order="F")
    for position, study in enumerate(studies):
        stored = cells[position].combine_chunks().dictionary_encode(null_encoding="encode")
        encoded = text_of(stored.dictionary).dictionary_encode()
        is_absent = as_numpy(pc.is_in(encoded.dictionary, pa.array(["", *study.typing.placeholders])))
        numbers = as_numpy(encoded.indices)
        codes[:, position] = np.where(is_absent[numbers], -1, numbers).take(as_numpy(stored.indices))
    return codes


def _screened(codes: Codes, may_determine: Sequence[bool]) -> dict[int, list[int]]:
    """Finds each column's likeliest determinants, by comparing a few pairs of rows that agree on one in all others."""
    shuffled = np.random.default_rng(0).permutation(len(codes))
    chance = np.array([_chance_of_a_tie(column) for column in codes.T])
    ranked = defaultdict(list)
    for determinant in np.flatnonzero(may_determine).tolist():
        column = codes[:, determinant]
        order = shuffled[_stable_order(column[shuffled])]
        keys = column[order]
        pairs = np.flatnonzero((keys[1:] == keys[:-1]) & (keys[1:] >= 0))
        pairs = pairs[:: 1 + len(pairs) // _SCREENED_PAIRS]
        start = max(determinant - _NEIGHBOURS, 0)
        near = slice(start, determinant + _NEIGHBOURS + 1)
        left, right = codes[order[pairs], near], codes[order[pairs + 1], near]
        compared = (left | right) >= 0  # Neither is missing.
        tried, agreed = compared.sum(axis=0), (compared & (left == right)).sum(axis=0)
        lift = (agreed / np.maximum(tried, 1) - chance[near]) / np.maximum(1 - chance[near], 1e-9)
        is_likely = (lift > _LEAST_LIFT + chance[near] / 2) & (tried >= _FEWEST_SCREENED_PAIRS)
        for position in np.flatnonzero(is_likely).tolist():
            if start + position != determinant:
                ranked[start + position].append((-lift[position], determinant))
    return {dependent: [each for _, each in sorted(found)[:_CANDIDATES]] for dependent, found in sorted(ranked.items())}


def _stable_order(codes: Codes) -> Ints:
    """NumPy sorts integers of up to 16 bits by radix, which is several times as fast."""
    return np.argsort(codes.astype(np.min_scalar_type(-1 - int(codes.max(initial=0)))), kind="stable")


def _chance_of_a_tie(codes: Codes) -> float:
    counts = np.bincount(codes + 1)[1:]
    return float(np.square(counts / max(counts.sum(), 1)).sum())


def _measured(keys: Codes, values: Codes, determinant: str, dependent: str, *, is_whole: bool) -> Dependency | None:
    is_filled = (keys | values) >= 0
    keys, values, width = keys[is_filled], values[is_filled], int(values.max()) + 1
    packed = np.promote_types(np.int32, np.min_scalar_type(-width * (int(keys.max()) + 1)))  # fewer bits sort faster
    pairs, counts = np.unique(keys.astype(packed) * width + values, return_counts=True)
    starts: Ints = np.flatnonzero(np.diff(pairs // width, prepend=-1))
    sizes, votes = np.add.reduceat(counts, starts), np.maximum.reduceat(counts, starts)
    confirmations = int((sizes - 1).sum())
    chance = np.bincount(values).max() / sizes.sum()
    if confirmations < _FEWEST_CONFIRMATIONS or chance == 1:
        return None
    agreement = (votes - 1).sum() / confirmations
    return Dependency(
        determinant, dependent, float(agreement), float(chance), confirmations, int((sizes > 1).sum()), is_whole
    )
