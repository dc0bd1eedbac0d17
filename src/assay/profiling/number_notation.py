"""Settles what a column's numbers mean: which mark starts their fractions, and which unit they are in.

Only the column's own cells prove a mark. Where they prove nothing, the convention of the file's format holds, if it has
one. Another column that plainly breaks the convention makes the mark ambiguous, but never decides it.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from assay.engine import Table
from assay.profiling.typed import FEWEST_CELLS_WITH_A_SLIP, Trial
from assay.values.buffers import as_numpy, matches
from assay.values.conversion import filled_text
from assay.values.counted import Counted
from assay.values.numbers import Numbers, mark_evidence, parse_numbers, same_unit, units_of

ROWS_FOR_MARKS = 1_000
_PLAINLY = 0.9
"""A column plainly uses a mark if nine in ten of its cells are numbers, and over one in ten need that mark."""
_MARK_FLAGS = "Pass --decimal-comma or --decimal-point to settle it."
_SLIPS = 1 / 30
"""Of the numbers that take either mark. Fewer cells that need the other mark are slips of the pen."""
_FEWEST_UNSHORTENED = 40
"""Among so many different fractions, some would end in a zero that a program leaves out."""
_OWN_NUMBERS = ("json", "jsonl", "xlsx")
"""These formats' own numbers have points, and may stand among text that has commas."""


@dataclass(frozen=True)
class Mark:
    is_comma: bool
    doubted: str | None = None
    """Where the mark is a guess: `1,234` or `1.234`, whichever kind of number depends on it."""
    has_doubtful_misfits: bool = False
    """Some cells need the other mark, and none needs this one."""

    @property
    def ambiguity(self) -> str | None:
        return self.doubted and f"Numbers such as {self.doubted} are ambiguous. {_MARK_FLAGS}"

    @property
    def note(self) -> str | None:
        reading = "a fraction" if self.is_comma == (self.doubted == "1,234") else "thousands"
        return self.ambiguity and self.ambiguity.replace("ambiguous.", f"ambiguous, and were read as {reading}.")


def settle_mark(trial: Trial) -> Mark:
    hints = trial.hints
    if trial.column.stored_type or hints.decimal_comma is not None:
        return Mark(bool(hints.decimal_comma) and not trial.column.stored_type)
    sampled = mark_evidence(trial.survey.sample)
    could_be_grouped = sampled["1,234"] + (sampled["1.234"] if hints.is_continental else 0)
    if sampled["point"] > could_be_grouped + 1 and not sampled["comma"]:
        return Mark(is_comma=False)
    evidence: Counter[str] = sum(trial.map(mark_evidence), Counter())
    either_way = evidence["1,234"] + evidence["1.234"]
    needs_comma = evidence["comma"] > evidence["point"]
    if not either_way:
        return Mark(needs_comma)

    example = "1,234" if evidence["1,234"] >= evidence["1.234"] else "1.234"
    usual = _usual_mark(trial, evidence, example)
    against, proof = sorted([evidence["comma"], evidence["point"]])
    guess = Mark(usual.is_comma, doubted=example, has_doubtful_misfits=proof > 0 and not against)
    is_no_slip = _is_no_slip(proof, either_way)
    if against >= _SLIPS * (proof + either_way) and 2 * against > proof:
        return guess  # both marks are in use
    if needs_comma == usual.is_comma:
        return Mark(needs_comma) if is_no_slip else usual
    if proof < _SLIPS * either_way:
        return usual
    if needs_comma == (example == "1,234"):  # 0,5 beside 1,234: the column has one mark, and it starts fractions
        return Mark(needs_comma) if is_no_slip else guess
    # 0,5 beside 1.234, which would grow a thousandfold.
    is_proven = proof > 1 and proof >= either_way and hints.reading.format not in _OWN_NUMBERS
    return Mark(needs_comma) if is_proven else guess


def _usual_mark(trial: Trial, evidence: Counter[str], example: str) -> Mark:
    """The mark that holds unless the column's cells prove the other."""
    hints, either_way = trial.hints, evidence["1,234"] + evidence["1.234"]
    if example == "1.234" and not hints.reading.delimiter:
        return Mark(is_comma=False)
    in_the_file = hints.marks_in_the_file()
    if hints.reading.delimiter == "," and "comma" not in in_the_file and not any(trial.map(_has_continental_unit)):
        return Mark(is_comma=False)
    # Thousands stand beside smaller whole numbers. Fractions that all have three places do not.
    smaller = sum(trial.map(_count_whole_numbers_below_1000))
    looks_like_thousands = _is_no_slip(smaller, either_way)
    # A program that writes 472 for 472.000 also drops the last zero of one fraction in ten, and none lacks it.
    if looks_like_thousands and 2 * either_way > smaller and trial.survey.distinct - smaller >= _FEWEST_UNSHORTENED:
        return Mark(is_comma=example == "1.234")
    may_be_thousands = looks_like_thousands or smaller > _SLIPS * either_way
    if not hints.is_continental:
        is_comma, is_sure = False, example == "1.234" and not may_be_thousands and "comma" not in in_the_file
    # Semicolons go with decimal commas, but many programs write them with points. So the cells must look the part.
    elif example == "1,234":
        is_comma, is_sure = True, not may_be_thousands and "point" not in in_the_file
    else:
        is_borne_out = looks_like_thousands and in_the_file == {"comma"}
        is_comma = is_sure = is_borne_out or evidence["comma"] > evidence["point"] + 1
    return Mark(is_comma, doubted=None if is_sure else example)


def marks_in_use(table: Table) -> frozenset[str]:
    """`point`, `comma`, both or neither: the decimal marks that some column of numbers needs in its first rows."""
    if not table.rows:
        return frozenset()
    marks = set()
    for cells in pa.concat_batches(list(table.take(np.arange(min(ROWS_FOR_MARKS, table.rows))))).columns:
        text = filled_text(cells).drop_null()
        evidence = mark_evidence(values := Counted(text, np.ones(len(text), np.int64)))
        mark = max(("point", "comma"), key=evidence.__getitem__)
        if evidence[mark] > (1 - _PLAINLY) * len(text):
            fits = parse_numbers(values.trimmed, decimal_comma=mark == "comma").fits
            if fits.mean() > _PLAINLY:
                marks.add(mark)
    return frozenset(marks)


def _has_continental_unit(values: Counted) -> bool:
    """Those who write `12 €` mostly write decimal commas, and few percentages run into thousands."""
    return bool(matches(values.trimmed, r".*(?:\d[\s\pZ]?(?:€|EUR|kr|zł|Kč)|,\d{3}[\s\pZ]?%)").any())


def _is_no_slip(cells: int, others: int) -> bool:
    return cells > 1 or (cells == 1 and others + 1 < FEWEST_CELLS_WITH_A_SLIP)


def _count_whole_numbers_below_1000(values: Counted) -> int:
    """But for 0, which programs write so among fractions too."""
    return int(values.counts[matches(values.trimmed, r"[^\d.,]*[1-9]\d{0,2}[^\d.,]*")].sum())


def count_units(values: Counted, numbers: Numbers) -> Counter[str]:
    """Cells by their currency or `%`, as it is written. Bare numbers other than 0 count under the empty text."""
    counts = values.counts[numbers.fits]
    is_formatted = numbers.is_formatted[numbers.fits]
    cells = Counter({"": int(counts[~is_formatted & (numbers.floats != 0)].sum())})
    if is_formatted.any():
        units = units_of(values.where(numbers.is_formatted).trimmed)
        totals = np.bincount(as_numpy(units.indices), counts[is_formatted]).astype(int).tolist()
        cells.update(dict(zip(units.dictionary.to_pylist(), totals, strict=True)))
    return +cells


def settle_unit(trial: Trial, written: Counter[str]) -> tuple[str | None, str | None]:
    """The column's unit, if a few cells carry another; and why the numbers cannot be compared, if many do."""
    usual, others = usual_unit(written)
    if not others:
        return None, None
    return (usual, None) if trial.bears(others) else (None, mixed_units(written))


def usual_unit(written: Counter[str]) -> tuple[str, int]:
    """The unit of most cells, and the number of cells that are in another."""
    cells: Counter[str] = Counter()
    for unit, count in written.items():
        cells[same_unit(unit)] += count
    if 2 * cells["%"] > cells.total():
        return "%", cells.total() - cells["%"]
    # A bare number may be an amount in the column's currency.
    usual = max(sorted(cells.keys() - {"", "%"}), key=cells.__getitem__, default="")
    return usual, cells.total() - sum(cells[unit] for unit in {usual, ""})


def mixed_units(written: Iterable[str]) -> str:
    listed = ", ".join(unit or "none" for unit in sorted(set(map(same_unit, written))))
    return (
        f"The numbers carry different units ({listed}), so they cannot be compared or added. "
        "Take the rows of one unit at a time, or remove the units with the step replace."
    )
