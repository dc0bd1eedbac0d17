"""Settles what a column's numbers mean: which mark starts their fractions, and which unit they are in.

A cell such as `0,5` or `1,234.5` proves a decimal mark, but `1,234` and `1.234` can be read with either. Only the
column's own cells prove its mark. Where they prove nothing, the convention of the file's format holds, if it has one.
Another column that plainly breaks the convention makes the mark ambiguous, but never decides it.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from assay.engine import Table
from assay.profiling.typed import FEWEST_CELLS_WITH_A_SLIP, Trial
from assay.sources import formats
from assay.values.buffers import as_numpy, matches
from assay.values.conversion import filled_text
from assay.values.counted import Counted
from assay.values.numbers import MarkEvidence, Numbers, mark_evidence, parse_numbers, same_unit, units_of

ROWS_FOR_MARKS = 1_000
"""The other columns of a file are judged by this many of its first rows."""
_PLAINLY = 0.9
"""A column plainly uses a mark if nine in ten of its cells are numbers, and over one in ten need that mark."""
_MARK_FLAGS = "Pass --decimal-comma or --decimal-point to settle it."
_SLIPS = 1 / 30
"""Cells that need one mark are taken for mistakes if they are under this share of those that take either."""
_FEWEST_UNSHORTENED = 40
"""Among this many different fractions, some would end in a zero, which a program would leave out."""


class Mark(NamedTuple):
    is_comma: bool
    doubted: str | None = None
    """If the mark is a guess, this is the kind of number that depends on it: `1,234` or `1.234`."""
    has_doubtful_misfits: bool = False
    """Whether some cells need the other mark, and none needs this one."""

    @property
    def ambiguity(self) -> str | None:
        return f"Numbers such as {self.doubted} are ambiguous. {_MARK_FLAGS}" if self.doubted else None

    @property
    def note(self) -> str | None:
        if not self.doubted:
            return None
        reading = "a fraction" if self.is_comma == ("," in self.doubted) else "thousands"
        return f"Numbers such as {self.doubted} are ambiguous, and were read as {reading}. {_MARK_FLAGS}"


def settle_mark(trial: Trial) -> Mark:
    """Returns the column's decimal mark: the one that the user named, or that its cells prove, or the usual one."""
    if trial.column.stored_type:
        return Mark(is_comma=False)
    if trial.hints.decimal_comma is not None:
        return Mark(trial.hints.decimal_comma)
    if _sample_proves_point(trial):
        return Mark(is_comma=False)
    evidence = MarkEvidence.joined(trial.map(mark_evidence))
    if not evidence.either_way:
        return Mark(evidence.favours_comma)
    return _weighed(trial, evidence, _usual_mark(trial, evidence))


def _sample_proves_point(trial: Trial) -> bool:
    """Settles the commonest case without a pass over the column."""
    sampled = mark_evidence(trial.survey.sample)
    could_be_thousands = sampled.either_way if trial.hints.is_continental else sampled.either_way_with_comma
    return sampled.need_point > could_be_thousands + 1 and not sampled.need_comma


def _weighed(trial: Trial, evidence: MarkEvidence, usual: Mark) -> Mark:
    """Decides whether the cells that need one mark are enough to settle those that take either."""
    proof = max(evidence.need_comma, evidence.need_point)
    against = min(evidence.need_comma, evidence.need_point)
    either_way = evidence.either_way
    proven = Mark(evidence.favours_comma)
    guess = Mark(usual.is_comma, doubted=evidence.example, has_doubtful_misfits=proof > 0 and not against)

    both_are_in_use = against >= _SLIPS * (proof + either_way) and 2 * against > proof
    if both_are_in_use:
        return guess
    if proven.is_comma == usual.is_comma:
        return proven if _is_no_slip(proof, either_way) else usual
    if proof < _SLIPS * either_way:
        return usual
    if proven.is_comma == ("," in evidence.example):
        # As with 0,5 beside 1,234: the column has only one mark, and it starts fractions.
        return proven if _is_no_slip(proof, either_way) else guess
    # As with 0,5 beside 1.234, which would grow a thousandfold. That takes more proof, and a format in which the
    # 1.234 cannot be a number of the file's own that stands among text.
    has_own_numbers = formats.named(trial.hints.reading.format).has_own_numbers
    return proven if proof > 1 and proof >= either_way and not has_own_numbers else guess


def _usual_mark(trial: Trial, evidence: MarkEvidence) -> Mark:
    """Returns the mark that holds unless the column's cells prove the other."""
    hints = trial.hints
    shows_point = "." in evidence.example
    if shows_point and not hints.reading.delimiter:
        return Mark(is_comma=False)
    in_the_file = hints.marks_in_the_file()
    if hints.reading.delimiter == "," and "comma" not in in_the_file and not any(trial.map(_has_continental_unit)):
        return Mark(is_comma=False)

    # Thousands stand beside smaller whole numbers. Fractions that all have three places do not.
    smaller = sum(trial.map(_count_whole_numbers_below_1000))
    looks_like_thousands = _is_no_slip(smaller, evidence.either_way)
    # A program that wrote 472 for 472.000 would also have dropped the last zero of one fraction in ten.
    none_is_shortened = 2 * evidence.either_way > smaller and trial.survey.distinct - smaller >= _FEWEST_UNSHORTENED
    if looks_like_thousands and none_is_shortened:
        return Mark(is_comma=shows_point)

    may_be_thousands = looks_like_thousands or smaller > _SLIPS * evidence.either_way
    if not hints.is_continental:
        is_sure = shows_point and not may_be_thousands and "comma" not in in_the_file
        return Mark(is_comma=False, doubted=None if is_sure else evidence.example)
    # Semicolons go with decimal commas, but many programs write them with points. So the cells must look the part.
    if not shows_point:
        is_sure = not may_be_thousands and "point" not in in_the_file
        return Mark(is_comma=True, doubted=None if is_sure else evidence.example)
    if (looks_like_thousands and in_the_file == {"comma"}) or evidence.need_comma > evidence.need_point + 1:
        return Mark(is_comma=True)
    return Mark(is_comma=False, doubted=evidence.example)


def marks_in_use(table: Table) -> frozenset[str]:
    """Returns the decimal marks that some column plainly uses: `point`, `comma`, both or neither."""
    if not table.rows:
        return frozenset()
    marks = set()
    for cells in pa.concat_batches(list(table.take(np.arange(min(ROWS_FOR_MARKS, table.rows))))).columns:
        text = filled_text(cells).drop_null()
        values = Counted(text, np.ones(len(text), np.int64))
        evidence = mark_evidence(values)
        if max(evidence.need_comma, evidence.need_point) > (1 - _PLAINLY) * len(text):
            fits = parse_numbers(values.trimmed, decimal_comma=evidence.favours_comma).fits
            if fits.mean() > _PLAINLY:
                marks.add("comma" if evidence.favours_comma else "point")
    return frozenset(marks)


def _has_continental_unit(values: Counted) -> bool:
    """Finds values such as `12 €` and `1,234%`, in which a comma most likely starts a fraction."""
    return bool(matches(values.trimmed, r".*(?:\d[\s\pZ]?(?:€|EUR|kr|zł|Kč)|,\d{3}[\s\pZ]?%)").any())


def _is_no_slip(cells: int, others: int) -> bool:
    """Tells whether these cells count as evidence. A single one does only if there are very few others."""
    return cells > 1 or (cells == 1 and others + 1 < FEWEST_CELLS_WITH_A_SLIP)


def _count_whole_numbers_below_1000(values: Counted) -> int:
    """Zero is not counted, since programs write a bare 0 among fractions too."""
    return int(values.counts[matches(values.trimmed, r"[^\d.,]*[1-9]\d{0,2}[^\d.,]*")].sum())


def count_units(values: Counted, numbers: Numbers) -> Counter[str]:
    """Counts cells by their currency or `%`, as it is written. Bare numbers other than 0 count under ""."""
    counts = values.counts[numbers.fits]
    is_formatted = numbers.is_formatted[numbers.fits]
    cells = Counter({"": int(counts[~is_formatted & (numbers.floats != 0)].sum())})
    if is_formatted.any():
        units = units_of(values.where(numbers.is_formatted).trimmed)
        totals = np.bincount(as_numpy(units.indices), counts[is_formatted]).astype(int).tolist()
        cells.update(dict(zip(units.dictionary.to_pylist(), totals, strict=True)))
    return +cells  # The plus sign drops the counts of zero.


def settle_unit(trial: Trial, written: Counter[str]) -> tuple[str | None, str | None]:
    """Returns the column's unit if a few cells carry another, or a complaint if many do. Each may be None."""
    usual, others = usual_unit(written)
    if not others:
        return None, None
    return (usual, None) if trial.bears(others) else (None, mixed_units(written))


def usual_unit(written: Counter[str]) -> tuple[str, int]:
    """Returns the unit of most cells, and the number of cells that are in another."""
    cells: Counter[str] = Counter()
    for unit, count in written.items():
        cells[same_unit(unit)] += count
    if 2 * cells["%"] > cells.total():
        return "%", cells.total() - cells["%"]
    # A bare number may be an amount in the column's currency.
    usual = max(sorted(cells.keys() - {"", "%"}), key=lambda unit: cells[unit], default="")
    return usual, cells.total() - sum(cells[unit] for unit in {usual, ""})


def mixed_units(written: Iterable[str]) -> str:
    listed = ", ".join(unit or "none" for unit in sorted(set(map(same_unit, written))))
    return (
        f"The numbers carry different units ({listed}), so they cannot be compared or added. "
        "Take the rows of one unit at a time, or remove the units with the step replace."
    )
