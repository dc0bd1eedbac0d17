"""Reads a column as dates or times, and settles whether the day or the month comes first."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from assay.profiling.distribution import Distribution, sorted_run
from assay.profiling.histogram import moment_bins
from assay.profiling.typed import Misfits, Trial, Typed
from assay.values.counted import Counted
from assay.values.moments import LAST_YEAR_OF_TWO_DIGITS, Layout, iso_text, parse_moments
from assay.values.types import Typing, ValueType


@dataclass(frozen=True)
class _Tally:
    """Counts of cells."""

    invalid: Misfits
    two_way: int
    for_this_order: int
    for_other_order: int
    layouts: Counter[Layout]

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(**{name: value + getattr(other, name) for name, value in vars(self).items()})


def read_moments(trial: Trial, *, clock_only: bool, likely_day_first: bool) -> Typed | None:
    given = trial.hints.day_first
    day_first = likely_day_first if given is None else given
    tally, distribution = _read(trial, day_first, clock_only)
    if given is None and tally.for_other_order > tally.for_this_order:
        day_first = not day_first
        tally, distribution = _read(trial, day_first, clock_only)
    if not distribution.rows or not trial.bears(tally.invalid.rows - tally.for_other_order):
        return None

    layouts = tally.layouts
    has_time, in_utc = any(layout.has_time for layout in layouts), any(layout.has_zone for layout in layouts)
    value_type: ValueType = "time" if clock_only else "timestamp" if has_time else "date"
    spellings: Counter[str] = Counter()
    for layout, cells in layouts.items():
        spellings[layout.spelling(day_first)] += cells
    commonest = sorted(spellings, key=lambda spelling: (-spellings[spelling], spelling))
    ambiguity = None if given is not None else _ambiguity(tally, day_first)
    low, high, *quartiles = (
        iso_text(round(micros), value_type, in_utc=in_utc)
        for micros in (*distribution.extremes(), *distribution.quartiles())
    )
    return Typed(
        Typing(value_type, trial.placeholders, day_first=day_first, ambiguity=ambiguity, in_utc=in_utc),
        sql_type=value_type.upper() + (" WITH TIME ZONE" if in_utc else ""),
        spelling=None if commonest[0] in ("YYYY-MM-DD", "") else commonest[0],
        invalid=tally.invalid,
        min=low,
        max=high,
        quartiles=tuple(quartiles),
        histogram=moment_bins(distribution, value_type, in_utc=in_utc),
        notes=[*filter(None, [ambiguity]), *_notes(layouts, commonest)],
    )


def _read(trial: Trial, day_first: bool, clock_only: bool) -> tuple[_Tally, Distribution]:
    top = trial.top

    def read_batch(values: Counted) -> tuple[_Tally, pa.RecordBatch]:
        moments, counts = parse_moments(values.trimmed, day_first=day_first, clock_only=clock_only), values.counts
        tally = _Tally(
            invalid=Misfits.among(values, moments.fits, top),
            two_way=int(counts[moments.is_two_way].sum()),
            for_this_order=int(counts[moments.fits_unswapped_only].sum()),
            for_other_order=int(counts[moments.fits_swapped_only].sum()),
            layouts=Counter({layout: int(counts[at].sum()) for layout, at in moments.layouts.items()}),
        )
        return tally, sorted_run(moments.micros[moments.fits], counts[moments.fits])

    return trial.distribution(pa.int64(), read_batch)


def _ambiguity(tally: _Tally, day_first: bool) -> str | None:
    order, way_out = "day first" if day_first else "month first", "Pass --day-first or --month-first to settle it."
    if tally.for_other_order and 10 * tally.for_other_order >= tally.for_this_order:
        return f"Day and month are ambiguous: both orders occur. The dates were read {order}. {way_out}"
    is_dotted = all(layout.is_dotted for layout in tally.layouts if "left" in layout.spans)
    if tally.two_way and not tally.for_this_order and not (is_dotted and day_first):
        return f"Day and month are ambiguous: no date settles their order. They were read {order}. {way_out}"
    return None


def _notes(layouts: Counter[Layout], spellings: list[str]) -> Iterator[str]:
    if len(spellings) > 1:
        listed = ", ".join(spellings[:4]) + (", ..." if len(spellings) > 4 else "")
        yield f"The dates are spelled in {len(spellings)} ways: {listed}."
    if any(layout.has_short_year for layout in layouts):
        years = f"{LAST_YEAR_OF_TWO_DIGITS - 99} to {LAST_YEAR_OF_TWO_DIGITS}"
        yield f"Two-digit years were taken to come last, and to mean {years}."
    if len({layout.has_zone for layout in layouts if layout.has_time}) > 1:
        yield "Only some values name a time zone. The others were taken as UTC."
