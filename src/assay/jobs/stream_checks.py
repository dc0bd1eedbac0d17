"""Checks a column while its rows stream by, for mixed units, mixed time zones and doubtful centuries.

If the read step says how numbers or dates are written, the rows need not be stored first. A fault that only the whole
column shows then stops the job at its end, before anything is published.
"""

from collections import Counter
from collections.abc import Callable, Set
from typing import TypeVar

import pyarrow as pa

from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.wiring import Wiring
from assay.profiling.number_notation import count_units, mixed_units, usual_unit
from assay.values.buffers import as_numpy, text_buffers, trim
from assay.values.centuries import CENTURY_DOUBT, full_year, settle_century
from assay.values.conversion import filled_text, plain_cast
from assay.values.counted import Counted
from assay.values.moments import parse_moments
from assay.values.numbers import parse_numbers
from assay.values.types import Typing

Sign = TypeVar("Sign")
PARTLY_ZONED = (
    "Some times of {!r} have an offset from UTC, and others name no zone, so they cannot be put on one clock. "
    "Add the missing offsets first, with the step replace."
)
_OFFSET = "offset"
_NO_ZONE = "no zone"


def watch(
    rows: Flow, column: str, wiring: Wiring, look: Callable[[pa.Array], Set[Sign]], judge: Callable[[set[Sign]], None]
) -> None:
    """Calls `look` on the filled cells of each batch, and at the job's end gives all that it found to `judge`."""
    applies = wiring.when

    def count(batch: pa.RecordBatch) -> dict[Sign, int]:
        cells = filled_text(batch[column].filter(applies(batch)) if applies else batch[column]).drop_null()
        return dict.fromkeys(look(cells), 1) if len(cells) else {}

    seen = rows.watching(count)
    wiring.run.last_checks.append(wiring.blamed(lambda: judge(set(seen))))


def watch_units(rows: Flow, column: str, typing: Typing, wiring: Wiring) -> None:
    def look(cells: pa.Array) -> set[str]:
        _, data = text_buffers(cells)
        # Most batches hold only digits, signs and marks, and so have no unit. Zeros fit any unit.
        if data.min() >= ord("+") and data.max() <= ord("9"):
            return {""} if (data > ord("0")).any() else set()
        counts = trim(cells).value_counts()
        values = Counted(counts.field(0), as_numpy(counts.field(1)))
        return set(count_units(values, parse_numbers(values.text, decimal_comma=typing.decimal_comma, codes=True)))

    def judge(units: set[str]) -> None:
        _, in_other_units = usual_unit(Counter(units))
        if in_other_units:
            raise AssayError(f"It needs the values of {column!r}. {mixed_units(units)}")

    watch(rows, column, wiring, look, judge)


def watch_moments(rows: Flow, column: str, typing: Typing, wiring: Wiring, *, is_century_given: bool) -> None:
    def look(cells: pa.Array) -> set[int | str]:
        """Returns the two-digit years, and whether any times have an offset or lack a zone."""
        if plain_cast(cells, Typing("date")) is not None:
            return set()
        if plain_cast(cells, Typing("timestamp")) is not None:
            return {_NO_ZONE}
        moments = parse_moments(trim(cells.unique()), day_first=typing.day_first)
        found: set[int | str] = {*moments.short_years}
        if moments.offsets.any():
            found.add(_OFFSET)
        if any(layout.has_time and not layout.has_zone for layout in moments.layouts):
            found.add(_NO_ZONE)
        return found

    def judge(found: set[int | str]) -> None:
        if typing.is_instant and found >= {_OFFSET, _NO_ZONE}:
            raise AssayError(PARTLY_ZONED.format(column))
        if not is_century_given and (years := {year for year in found if isinstance(year, int)}):
            latest = settle_century(years, column)
            if not latest or any(full_year(year, latest) != full_year(year, typing.latest_year) for year in years):
                raise AssayError(f"It needs the values of {column!r}. {CENTURY_DOUBT}")

    watch(rows, column, wiring, look, judge)
