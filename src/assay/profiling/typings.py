"""How to read a column as the kind of value that is asked for, whatever its profile says."""

import dataclasses
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from assay.errors import AssayError
from assay.profiling.inference import infer, is_usually_day_first
from assay.profiling.number_notation import count_units, settle_mark, settle_unit
from assay.profiling.temporal import read_moments
from assay.profiling.typed import Hints, Trial
from assay.values.buffers import text_buffers
from assay.values.conversion import plain_cast
from assay.values.counted import Counted
from assay.values.moments import parse_moments
from assay.values.numbers import parse_numbers
from assay.values.types import KIND_OF, Kind, Typing

_PLAIN_DIGITS = 18
_CELLS_TO_GUESS_FROM = 2_000


class _Tolerant(Trial):
    """Accepts a type that half of the cells fit."""

    def bears(self, invalid: int) -> bool:
        return 2 * invalid <= self.survey.filled - self.survey.suspects.rows


class _Insistent(Trial):
    """Accepts a type however few cells fit it."""

    def bears(self, invalid: int) -> bool:
        return True


def likely_kind(trial: Trial) -> Kind:
    """Gives the kind of at least half of the cells. Numbers in several units count as numbers, and never as text."""
    typing = infer(_Tolerant(**vars(trial))).typing
    return "number" if typing.type == "text" and typing.ambiguity else KIND_OF[typing.type]


def typing_as(trial: Trial, kind: Kind) -> Typing:
    """Reads the cells that are of this kind, however few."""
    if kind == "number":
        return _as_numbers(trial)
    if kind == "boolean":
        return Typing("boolean", trial.placeholders)
    sample = trial.survey.sample
    day_first = bool(len(sample)) and is_usually_day_first(trial, parse_moments(sample.trimmed, day_first=True))
    found = read_moments(_Insistent(**vars(trial)), clock_only=kind == "time", usually_day_first=day_first)
    if found:
        return found.typing
    return Typing("time" if kind == "time" else "date", trial.placeholders, has_infinity=kind != "time")


def refuse_guess(typing: Typing, column: str) -> None:
    if typing.ambiguity:
        raise AssayError(f"It needs the values of {column!r}. {typing.ambiguity}")


def _as_numbers(trial: Trial) -> Typing:
    mark = settle_mark(trial)

    def measure(values: Counted) -> tuple[Counter[str], float, int, bool]:
        numbers = parse_numbers(values.trimmed, decimal_comma=mark.is_comma, codes=True)
        largest, scale = np.abs(numbers.floats).max(initial=0), int(numbers.scales.max(initial=0))
        return count_units(values, numbers), largest, scale, numbers.has_exponent

    units, *sizes = zip(*trial.map(measure), strict=True)
    largest, scale, has_exponent = map(max, sizes)
    unit, mixture = settle_unit(trial, sum(units, Counter()))
    # A float may fall just short of the power of ten that it stands for.
    digits = None if has_exponent else len(str(int(largest) + int(largest) // 10**9)) + scale
    return Typing(
        "decimal" if scale or has_exponent else "integer",
        trial.placeholders,
        mark.is_comma,
        unit=unit,
        ambiguity=mixture or mark.ambiguity,
        has_doubtful_misfits=mark.has_doubtful_misfits,
        digits=digits,
        scale=scale,
    )


def plain_typing(first_cells: pa.Array, hints: Hints) -> Typing | None:
    """Guesses a type without counting. If `plain_cast` reads every cell by it, the profile would have found it too."""
    cells = first_cells.slice(0, _CELLS_TO_GUESS_FROM).drop_null()
    guesses = _guesses(cells, hints) if len(cells) else ()
    return next((typing for typing in guesses if plain_cast(cells, typing) is not None), None)


def _guesses(cells: pa.Array, hints: Hints) -> Iterator[Typing]:
    yield Typing("date")
    yield Typing("timestamp")
    whole = Typing("integer", digits=_PLAIN_DIGITS)
    if plain_cast(cells, dataclasses.replace(whole, digits=None)) is None or hints.decimal_comma:
        return
    scale = int(parse_numbers(cells).scales.max())
    if not scale:
        yield whole
    elif scale != 3:  # 1.234 may be thousands
        yield dataclasses.replace(whole, type="decimal", scale=scale)


def count_date_like(text: pa.Array, typing: Typing) -> int:
    """Counts the whole numbers such as 20240131, of which enough make a column of dates."""
    if typing.type != "integer":
        return 0
    offsets, data = text_buffers(text)
    starts = offsets[:-1][np.diff(offsets) == len("20240131")]
    centuries = data[starts].astype(np.int32) * 10 + data[starts + 1] - 11 * ord("0")
    return int(np.count_nonzero((centuries == 19) | (centuries == 20)))
