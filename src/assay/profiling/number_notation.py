"""Settles what a column's numbers mean: which mark starts their fractions, and which unit they are in.

Only the column's own cells count. Where they prove nothing, the convention of the file's format holds, if it has one.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from assay.profiling.typed import FEWEST_CELLS_WITH_A_SLIP, Trial
from assay.values.buffers import as_numpy
from assay.values.counted import Counted
from assay.values.numbers import Numbers, mark_evidence, same_unit, units_of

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
    if sampled["point"] > sampled["1,234"] + 1 and not sampled["comma"]:
        return Mark(is_comma=False)
    evidence: Counter[str] = sum(trial.map(mark_evidence), Counter())
    either_way = evidence["1,234"] + evidence["1.234"]
    needs_comma = evidence["comma"] > evidence["point"]
    if not either_way:
        return Mark(needs_comma)

    example = "1,234" if evidence["1,234"] >= evidence["1.234"] else "1.234"
    usual, proof = _usual_mark(trial, evidence, example), max(evidence["comma"], evidence["point"])
    if evidence["comma"] == evidence["point"] or proof < _SLIPS * either_way:
        is_mixed = proof >= _SLIPS * either_way
        return Mark(usual.is_comma, example) if is_mixed else usual
    if needs_comma and evidence["1.234"] and hints.reading.format in _OWN_NUMBERS:
        return Mark(is_comma=False, doubted="1.234")
    if needs_comma == usual.is_comma:
        is_proven = not usual.doubted or proof > 1 or either_way + 1 < FEWEST_CELLS_WITH_A_SLIP
    elif needs_comma == (example == "1,234"):  # 0,5 beside 1,234, which has the same mark
        is_proven = proof > 1 or either_way + 1 < FEWEST_CELLS_WITH_A_SLIP
    else:  # 0,5 beside 1.234, which would grow a thousandfold
        is_proven = proof > 1 and (proof >= either_way or hints.is_continental)
    return Mark(needs_comma) if is_proven else Mark(usual.is_comma, example)


def _usual_mark(trial: Trial, evidence: Counter[str], example: str) -> Mark:
    """For a column in which no cell needs one mark or the other."""
    hints, bare, either_way = trial.hints, evidence["bare"], evidence["1,234"] + evidence["1.234"]
    if hints.reading.delimiter == ",":
        return Mark(is_comma=False)
    if example == "1.234" and not hints.is_continental and not (bare and hints.reading.delimiter):
        return Mark(is_comma=False)
    # A program that writes 472 for 472.000 also drops the last zero of one fraction in ten, and none lacks it.
    if bare and 2 * either_way > bare and trial.survey.distinct - bare >= _FEWEST_UNSHORTENED:
        return Mark(is_comma=example == "1.234")
    if not hints.is_continental:
        return Mark(is_comma=False, doubted=example)
    # Semicolons go with decimal commas, but many programs write them with points. So the cells must look the part:
    # thousands stand beside smaller whole numbers, and fractions do not.
    looks_the_part = bool(bare) == (example == "1.234")
    return Mark(is_comma=True) if looks_the_part else Mark(is_comma=example == "1,234", doubted=example)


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
    cells: Counter[str] = Counter()
    for unit, count in written.items():
        cells[same_unit(unit)] += count
    if 2 * cells["%"] > cells.total():
        usual, others = "%", cells.total() - cells["%"]
    else:  # a bare number may be an amount in the column's currency
        usual = max(sorted(cells.keys() - {"", "%"}), key=cells.__getitem__, default="")
        others = cells.total() - sum(cells[unit] for unit in {usual, ""})
    if not others:
        return None, None
    if trial.bears(others):
        return usual, None
    listed = ", ".join(unit or "none" for unit in sorted(cells))
    return None, (
        f"The numbers carry different units ({listed}), so they cannot be compared or added. "
        "Take the rows of one unit at a time, or remove the units with the step replace."
    )
