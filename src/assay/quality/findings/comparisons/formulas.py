"""A number that is not the sum, difference, product or quotient of others, as it is in nearly all rows."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.comparisons.invariants import Invariant, RowMarks, SampledNumbers
from assay.quality.findings.comparisons.typed_rows import NUMBERS, TypedRows
from assay.quality.findings.model import Reason
from assay.values.buffers import Floats, from_numpy

_MOST_BROKEN = 0.1
"""If more rows break a formula, it more likely lacks a term."""
_MOST_BROKEN_OF_ONE_TERM = 0.02
"""A column that mostly follows a single other one often has real exceptions, as a price paid has from the list's."""
_SLACK = 2
"""A cell is flagged beyond twice what rounding to the nearest explains, since programs also round up and down."""
NEAR = 2 * _SLACK
"""An error of up to this many times the rounding may come from an approximation."""
EXACT, UNROUNDED = 1e-13, 1e-6
"""The relative error of a double after some arithmetic, and of a number that may have been a single float."""
_RESULT_IS_LIKELIER = 2.5
"""The log odds that the result is the wrong cell, and not one given term, where nothing else tells."""
_MOST_FROM_ROUNDNESS = 3.5
"""The most log odds that a term gains because the value which would mend the row is round."""
_LISTED_TERMS = 6
"""A longer sum of adjacent columns is named by its ends."""


@dataclass(frozen=True)
class Operand:
    column: str
    spread: SampledNumbers
    rate: Literal[-1, 0, 1] = 0
    """With -1 the term is one less the column, as for a discount, and with 1 it is one more, as for a tax."""

    def read(self, rows: TypedRows) -> Floats:
        return 1 + self.rate * rows.numbers(self.column) if self.rate else rows.numbers(self.column)

    def __str__(self) -> str:
        return f"(1 {'+' if self.rate > 0 else '-'} {self.column})" if self.rate else self.column


@dataclass(frozen=True)
class Formula(Invariant):
    result: Operand
    terms: tuple[Operand, ...]
    signs: tuple[int, ...]
    """A term with -1 is subtracted, or divided by."""
    constant: float
    rounds_integers: bool
    """Whether whole numbers are rounded too, as figures in thousands are. Counts are not."""

    @abstractmethod
    def computed(self, values: list[Floats]) -> tuple[Floats, Floats]:
        """Gives the result for these values of the terms, and how far their rounding may have moved it."""

    @abstractmethod
    def solved(self, position: int, value: Floats, result: Floats, computed: Floats) -> Floats:
        """Gives the value of one term with which the formula would give `result`."""

    @abstractmethod
    def __str__(self) -> str: ...

    @property
    def columns(self) -> tuple[str, ...]:
        return self.result.column, *(term.column for term in self.terms)

    @property
    def most_broken(self) -> float:
        return _MOST_BROKEN if len(self.terms) > 1 else _MOST_BROKEN_OF_ONE_TERM

    @property
    def vouches_for(self) -> tuple[str, ...]:
        return self.columns

    def rounding(self, term: Operand) -> float:
        return 0.0 if term.spread.decimals == 0 and not self.rounds_integers else term.spread.step / 2

    def misses(self, result: Floats, values: list[Floats]) -> Floats:
        """Gives each row's error as a multiple of what rounding explains. A row of zeros proves nothing, and is NaN."""
        computed, leeway = self.computed(values)
        misses: Floats = np.abs(result - computed) / leeway
        misses[((result == 0) & (computed == 0)) | ~np.isfinite(computed)] = np.nan
        return misses

    def test(self, rows: TypedRows) -> RowMarks:
        misses = self.misses(self.result.read(rows), [term.read(rows) for term in self.terms])
        return RowMarks(~np.isnan(misses), misses > _SLACK, misses <= NEAR)

    def reason(self, column: str) -> Reason:
        kind = "miscalculated" if len(self.terms) > 1 else "contradiction"
        message = f"In nearly all other rows, {self.result} = {self}."
        return Reason(kind, message, f"{type(self).__name__} of {sorted(self.columns)}")

    def doubt(self, rows: TypedRows, column: str) -> Floats:
        """A cell is likely wrong if the value that would mend the row is more usual, and is as round as its column."""
        term, (mended, leeway) = self._term(column), self._mended(rows, column)
        gain = term.spread.usualness(mended) - term.spread.usualness(rows.numbers(column))
        if term is self.result:
            return gain + _RESULT_IS_LIKELIER
        step = term.spread.step
        if not step or isinstance(self, Sum):  # A difference of round numbers is always round.
            return gain
        is_round = np.abs(mended - np.round(mended / step) * step) <= leeway
        luck = np.clip(np.log(step / (2 * leeway)), 0, _MOST_FROM_ROUNDNESS)
        return gain + np.where(is_round, luck, -_MOST_FROM_ROUNDNESS)

    def expected(self, rows: TypedRows, column: str) -> pa.Array:
        typing, decimals = rows.typings[column], self._term(column).spread.decimals
        if typing.type not in NUMBERS or decimals is None:
            return super().expected(rows, column)
        mended, _ = self._mended(rows, column)
        text = pa.array(np.strings.mod(f"%.{decimals}f", np.round(mended, decimals) + 0.0), pa.string())
        text = pc.replace_substring(text, ".", ",") if typing.decimal_comma else text
        return pc.if_else(from_numpy(np.isfinite(mended)), text, None)

    def _term(self, column: str) -> Operand:
        return (self.result, *self.terms)[self.columns.index(column)]

    def _mended(self, rows: TypedRows, column: str) -> tuple[Floats, Floats]:
        """Gives the column's values with which the formula would hold, and how far rounding may have moved them."""
        values, result = [term.read(rows) for term in self.terms], self.result.read(rows)
        computed, leeway = self.computed(values)
        if column == self.result.column:
            return computed, leeway
        position = self.columns.index(column) - 1
        mended, moved = (self.solved(position, values[position], each, computed) for each in (result, result + leeway))
        rate = self.terms[position].rate
        return (mended - 1) * rate if rate else mended, np.abs(moved - mended)


class Sum(Formula):
    def computed(self, values: list[Floats]) -> tuple[Floats, Floats]:
        total, size = np.full(len(values[0]), self.constant), np.zeros(len(values[0]))
        for sign, value in zip(self.signs, values, strict=True):
            total += sign * value
            size += np.abs(value)
        terms = (self.result, *self.terms)
        relative = UNROUNDED if any(term.spread.decimals is None for term in terms) else EXACT
        return total, sum(map(self.rounding, terms)) + relative * (size + abs(self.constant))

    def solved(self, position: int, value: Floats, result: Floats, computed: Floats) -> Floats:
        return value + self.signs[position] * (result - computed)

    def __str__(self) -> str:
        added = [str(term) for term, sign in zip(self.terms, self.signs, strict=True) if sign > 0]
        taken = [str(term) for term, sign in zip(self.terms, self.signs, strict=True) if sign < 0]
        if len(added) > _LISTED_TERMS:
            added = [*added[:2], "...", added[-1]]
        if self.constant:
            (added if self.constant > 0 else taken).append(f"{abs(self.constant):.10g}")
        return " - ".join([" + ".join(added) or "0", *taken])


class Product(Formula):
    def computed(self, values: list[Floats]) -> tuple[Floats, Floats]:
        product, largest = np.full(len(values[0]), self.constant), np.full(len(values[0]), abs(self.constant))
        for term, sign, value in zip(self.terms, self.signs, values, strict=True):
            rounding = 0.0 if term.rate else self.rounding(term)
            product = product * value if sign > 0 else product / value
            largest = largest * (np.abs(value) + rounding) if sign > 0 else largest / (np.abs(value) - rounding)
        return product, largest * (1 + UNROUNDED) - np.abs(product) + self.result.spread.step / 2

    def solved(self, position: int, value: Floats, result: Floats, computed: Floats) -> Floats:
        return value * (result / computed) ** self.signs[position]

    def __str__(self) -> str:
        factors = [str(term) for term, sign in zip(self.terms, self.signs, strict=True) if sign > 0]
        divisors = [str(term) for term, sign in zip(self.terms, self.signs, strict=True) if sign < 0]
        if self.constant != 1:
            factors.insert(0, f"{self.constant:.10g}")
        return " / ".join([" * ".join(factors), *divisors])
