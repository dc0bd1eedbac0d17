"""Writes a sheet's cells as text, and remembers what kind of cell each was."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from assay.sources.stored import Kind, Stored, spelling
from assay.sources.workbook.codes import currency_of, is_code_format, spell_codes
from assay.values.buffers import Bools, Floats, Ints, as_numpy, from_numpy, matches

TEXT, NUMBER, BOOLEAN, DATE, TIMESTAMP, TIME, DURATION = range(7)
_TYPES = {
    str: TEXT,
    int: NUMBER,
    float: NUMBER,
    bool: BOOLEAN,
    datetime.date: DATE,
    datetime.datetime: TIMESTAMP,
    datetime.time: TIME,
    datetime.timedelta: DURATION,
}
_KINDS: dict[int, Kind] = {
    NUMBER: "float",
    BOOLEAN: "boolean",
    DATE: "moment",
    TIMESTAMP: "moment",
    TIME: "time",
    DURATION: "duration",
}
_DIGITS = 15
"""A spreadsheet shows and compares this many. The rest of a stored number is the noise of binary arithmetic."""
_EXACT_INTEGERS = 2**53
"""Below this a whole number has no noise. It may be an id that a program wrote, so all its digits are kept."""
_SMALLEST_WITHOUT_EXPONENT = 1e-4
_MILLISECONDS_PER_DAY = 86_400_000


@dataclass(frozen=True)
class SheetColumn:
    """The text of each cell in a column, and its type: `TEXT`, `NUMBER` and so on."""

    text: pa.Array
    types: NDArray[np.uint8]

    @classmethod
    def of(cls, cells: Sequence[object], point: str) -> Self:
        """Spells the values that calamine gives. `point` is the decimal mark."""
        types = np.frombuffer(bytes(map(_TYPES.__getitem__, map(type, cells))), np.uint8)
        if not types.any():
            return cls(pa.array(cells, pa.string()), types)
        # The cells of each type are spelt together, and then put back in their order.
        values = np.fromiter(cells, object, len(cells))
        order = np.argsort(types, kind="stable")
        texts = [_texts(values[types == each], each, point) for each in np.flatnonzero(np.bincount(types)).tolist()]
        return cls(pa.concat_arrays(texts).take(from_numpy(np.argsort(order, kind="stable"))), types)

    def take(self, rows: Ints) -> "SheetColumn":
        return SheetColumn(self.text.take(from_numpy(rows)), self.types[rows])

    def size_of(self, rows: Ints) -> int:
        """Counts the bytes of text that `take` would make."""
        return int(as_numpy(pc.binary_length(self.text))[rows].sum(dtype=np.int64))

    def with_texts(self, rows: Ints, texts: pa.Array) -> "SheetColumn":
        """Returns the column with these texts in these rows."""
        sources = np.arange(len(self.text))
        sources[rows] = len(sources) + np.arange(len(rows))
        types = np.concatenate([self.types, np.full(len(rows), TEXT, np.uint8)])
        return SheetColumn(pa.concat_arrays([self.text, texts]), types).take(sources)

    def with_codes(self, rows: Ints, formats: pa.Array) -> "SheetColumn":
        """Whole numbers in these rows become the codes that their formats spell."""
        column = self
        coded = formats.dictionary_encode()
        is_whole = (self.types[rows] == NUMBER) & as_numpy(pc.ascii_is_decimal(self.text.take(from_numpy(rows))))
        for number, number_format in enumerate(coded.dictionary.to_pylist()):
            if not is_code_format(number_format):
                continue
            chosen = rows[is_whole & (as_numpy(coded.indices) == number)]
            digits = self.text.take(from_numpy(chosen))
            codes = spell_codes(as_numpy(digits.cast(pa.int64())), number_format)
            column = column.with_texts(chosen, pc.coalesce(codes, digits))
        return column

    def with_currencies(self, rows: Ints, formats: pa.Array) -> "SheetColumn":
        """If the formats of these rows' numbers name several currencies, each number gets its own, as in `5 €`."""
        coded = formats.dictionary_encode()
        currencies = pa.array([currency_of(each) or None for each in coded.dictionary.to_pylist()], pa.string())
        currencies = currencies.take(coded.indices)
        is_amount = (self.types[rows] == NUMBER) & as_numpy(currencies.is_valid())
        rows, currencies = rows[is_amount], currencies.filter(from_numpy(is_amount))
        if len(currencies.unique()) < 2:
            return self
        return self.with_texts(rows, pc.binary_join_element_wise(self.text.take(from_numpy(rows)), currencies, " "))

    def with_early_dates(self, rows: Ints, days: pa.Array, *, is_from_1904: bool) -> "SheetColumn":
        """Mends the dates in these rows, whose stored numbers are negative. calamine reads them as times of day."""
        is_time = self.types[rows] == TIME
        if not is_time.any():
            return self
        epoch = datetime.datetime(1904, 1, 1) if is_from_1904 else datetime.datetime(1899, 12, 30)
        mended = SheetColumn.of([_before(epoch, text) for text in days.filter(from_numpy(is_time)).to_pylist()], ".")
        column = self.with_texts(rows[is_time], mended.text)
        column.types[rows[is_time]] = mended.types
        return column

    @property
    def is_filled(self) -> Bools:
        return as_numpy(pc.not_equal(self.text, ""))

    def described(self, form: Stored) -> Stored:
        """Returns `form` with what a writer needs to give these cells their kinds back."""
        kinds = frozenset(_KINDS[each] for each in np.flatnonzero(np.bincount(self.types)).tolist() if each != TEXT)
        if not kinds:
            return form
        strings = self.text.filter(from_numpy(self.types == TEXT))
        alike = strings.filter(from_numpy(matches(strings, spelling(kinds, decimal_comma=form.decimal_comma))))
        texts, counts = alike.value_counts().flatten()
        places = as_numpy(pc.index_in(self.text, texts).drop_null()) if len(texts) else np.empty(0, np.int64)
        totals = np.bincount(places, minlength=len(texts))
        return replace(
            form,
            kinds=kinds,
            look_alikes=texts.filter(from_numpy(2 * as_numpy(counts) >= totals)),
            is_ambiguous=bool((as_numpy(counts) < totals).any()),
        )


def _before(epoch: datetime.datetime, days: str) -> object:
    """Returns the moment that a negative number stands for. Less than a day is a duration, as in a balance of hours."""
    try:
        offset = datetime.timedelta(milliseconds=round(float(days) * _MILLISECONDS_PER_DAY))
        moment = epoch + offset
    except (OverflowError, ValueError):
        return days
    if float(days) > -1:
        return offset
    return moment if offset.seconds or offset.microseconds else moment.date()


def _texts(cells: NDArray[Any], cell_type: int, point: str) -> pa.Array:
    if cell_type == NUMBER:
        text = number_texts(cells.astype(np.float64))
        return text if point == "." else pc.replace_substring(text, ".", point)
    if cell_type == BOOLEAN:
        return pc.if_else(from_numpy(cells.astype(bool)), "TRUE", "FALSE")
    if cell_type == DATE:
        return pa.array(cells, pa.date32()).cast(pa.string())
    if cell_type == TEXT:
        return pa.array(cells, pa.string())
    return pa.array(list(map(_duration_text if cell_type == DURATION else str, cells)), pa.string())


def number_texts(numbers: Floats) -> pa.Array:
    """Writes numbers with the digits that a sheet has."""
    sizes = np.abs(numbers)
    is_whole = (numbers == np.trunc(numbers)) & (sizes < _EXACT_INTEGERS)
    text = from_numpy(np.where(is_whole, numbers, 0).astype(np.int64)).cast(pa.string())
    if is_whole.all():
        return text
    # Arrow writes the shortest digits that give the number back. Only long ones and exponents are left to Python.
    text = pc.if_else(from_numpy(is_whole), text, from_numpy(numbers).cast(pa.string()))
    is_long = as_numpy(pc.binary_length(text)) > _DIGITS + 1
    is_odd = ~is_whole & (is_long | (sizes < _SMALLEST_WITHOUT_EXPONENT) | as_numpy(pc.match_substring(text, "e")))
    rounded = pa.array([f"{number:.{_DIGITS}g}" for number in numbers[is_odd].tolist()], pa.string())
    return pc.replace_with_mask(text, from_numpy(is_odd), rounded)


def _duration_text(duration: datetime.timedelta) -> str:
    seconds, milliseconds = divmod(round(abs(duration.total_seconds()) * 1000), 1000)
    minutes, seconds = divmod(seconds, 60)
    text = f"{'-' if duration.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return f"{text}.{milliseconds:03}" if milliseconds else text
