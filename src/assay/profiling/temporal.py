"""Reads a column as dates or times, and settles the order of day and month, and the century of two-digit years."""

import datetime
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from assay.phrases import first_few
from assay.profiling.distribution import Distribution, sorted_run
from assay.profiling.histogram import moment_bins
from assay.profiling.typed import FEWEST_CELLS_WITH_A_SLIP, Additive, Misfits, Trial, Typed
from assay.values.buffers import Ints
from assay.values.centuries import CENTURY_DOUBT, settle_century
from assay.values.counted import Counted
from assay.values.moments import NANOSECOND_REACH, MomentLayout, Moments, infinities, iso_text, parse_moments
from assay.values.types import USUAL_LATEST_YEAR, Typing, ValueType

_ORDER_FLAGS = "Pass --day-first or --month-first to settle it."
_TELLING_SHARE = 0.1
"""Dates that prove an order must be at least this share of those that read either way.

Three in five of all days are past the 12th, so far fewer than that may well be mistakes.
"""
_TELLING_VALUES = 10
"""This many different dates in one order are no mistakes, however long the column is."""
_MOST_LISTED_SPELLINGS = 4
_DAYS_OF_A_MONTH = frozenset(range(1, 32))
_SHORTEST_MONTH = 28


@dataclass(frozen=True)
class _Proof(Additive):
    """The dates that can be read in one order only."""

    cells: int
    values: int

    @classmethod
    def of(cls, counts: Ints) -> "_Proof":
        return cls(int(counts.sum()), len(counts))

    def settles(self, two_way: int) -> bool:
        """Tells whether these dates are enough to decide the order of `two_way` cells that read either way."""
        if self.cells <= 1:
            return self.cells == 1 and two_way + 1 < FEWEST_CELLS_WITH_A_SLIP
        return self.cells >= _TELLING_SHARE * two_way or self.values >= _TELLING_VALUES


@dataclass(frozen=True)
class _Tally(Additive):
    """What one pass learns besides the moments themselves. Counts are of cells."""

    invalid: Misfits
    two_way: int
    for_this_order: _Proof
    for_other_order: _Proof
    layouts: Counter[MomentLayout]
    short_years: list[int]
    leading_numbers: list[int]
    infinities: int
    with_nanos: int
    batches_with_offsets: int
    extremes: list[tuple[int, int]]
    """The earliest and latest moment of each batch, as microseconds and the nanoseconds past those."""


def read_moments(trial: Trial, *, clock_only: bool, usually_day_first: bool) -> Typed | None:
    """Returns None if the column is not one of dates and timestamps or, with `clock_only`, of times of day.

    `usually_day_first` is the order that holds unless the user names one, or the column's own dates prove the other.
    """
    hints = trial.hints
    day_first = usually_day_first if hints.day_first is None else hints.day_first
    latest_year = hints.latest_year or USUAL_LATEST_YEAR
    tally, distribution = _read(trial, day_first, latest_year, clock_only)

    first_reading = (day_first, latest_year)
    doubts = []
    if hints.day_first is None and _proves_other_order(tally):
        day_first = not day_first
    if tally.short_years and not hints.latest_year:
        if settled := settle_century(set(tally.short_years), trial.column.name):
            latest_year = settled
        else:
            doubts.append(CENTURY_DOUBT)
    if (day_first, latest_year) != first_reading:
        tally, distribution = _read(trial, day_first, latest_year, clock_only)
    if not distribution.rows or not trial.bears(tally.invalid.rows - tally.for_other_order.cells):
        return None

    spellings = _spellings(tally, day_first)
    ambiguities = list(doubts)
    order_doubt = _doubt_of_order(tally, day_first) if hints.day_first is None else None
    if order_doubt:
        doubts.insert(0, f"{order_doubt} {_ORDER_FLAGS}")
        first = "day" if day_first else "month"
        ambiguities.insert(0, f"{order_doubt} The dates were read {first} first. {_ORDER_FLAGS}")
    dated_type: ValueType = "timestamp" if any(layout.has_time for layout in tally.layouts) else "date"
    value_type: ValueType = "time" if clock_only else dated_type
    typing = Typing(
        value_type,
        trial.placeholders,
        day_first=day_first,
        latest_year=latest_year,
        ambiguity=" ".join(doubts) or None,
        has_doubtful_misfits=bool(order_doubt and tally.for_other_order.cells and not tally.for_this_order.cells),
        in_utc=any(layout.has_zone for layout in tally.layouts),
        partly_zoned=tally.batches_with_offsets > 0 and _is_partly_zoned(tally),
        nanoseconds=_nanoseconds(tally, value_type),
        has_infinity=tally.infinities > 0,
    )

    def in_iso(micros: int, nanos: int = 0) -> str:
        return iso_text(micros, value_type, in_utc=typing.in_utc, nanos=nanos)

    return Typed(
        typing,
        sql_type=_sql_type(typing),
        spelling=None if spellings[0] in ("YYYY-MM-DD", "") else spellings[0],
        invalid=tally.invalid,
        min=in_iso(*min(tally.extremes)),
        max=in_iso(*max(tally.extremes)),
        quartiles=tuple(in_iso(round(micros)) for micros in distribution.quartiles()),
        histogram=moment_bins(distribution, value_type, in_utc=typing.in_utc),
        ambiguities=ambiguities,
        notes=list(_notes(tally, spellings, latest_year)),
    )


def _sql_type(typing: Typing) -> str:
    precision = "" if typing.nanoseconds == "none" else "(9)"
    zone = " WITH TIME ZONE" if typing.in_utc else ""
    return f"{typing.type.upper()}{precision}{zone}"


def _spellings(tally: _Tally, day_first: bool) -> list[str]:
    """Returns the ways in which the dates are written, such as `DD/MM/YYYY`, with the commonest first."""
    cells: Counter[str] = Counter()
    for layout, count in tally.layouts.items():
        cells[layout.spelling(day_first)] += count
    return sorted(cells, key=lambda spelling: (-cells[spelling], spelling))


def _read(trial: Trial, day_first: bool, latest_year: int, clock_only: bool) -> tuple[_Tally, Distribution]:
    top = trial.top

    def read_batch(values: Counted) -> tuple[_Tally, pa.RecordBatch]:
        moments = parse_moments(values.trimmed, day_first=day_first, clock_only=clock_only, latest_year=latest_year)
        counts = values.counts
        is_valid = moments.fits
        if not clock_only and not is_valid.all():
            is_valid = is_valid | (infinities(values.trimmed) != 0)
        tally = _Tally(
            invalid=Misfits.among(values, is_valid, top),
            two_way=int(counts[moments.is_two_way].sum()),
            for_this_order=_Proof.of(counts[moments.fits_unswapped_only]),
            for_other_order=_Proof.of(counts[moments.fits_swapped_only]),
            layouts=Counter({layout: int(counts[at].sum()) for layout, at in moments.layouts.items()}),
            short_years=list(moments.short_years),
            leading_numbers=list(moments.leading_numbers),
            infinities=int(counts[is_valid & ~moments.fits].sum()),
            with_nanos=_with_nanos(moments, values),
            batches_with_offsets=int(any(layout.has_zone for layout in moments.layouts) and moments.offsets.any()),
            extremes=_extremes(moments),
        )
        return tally, sorted_run(moments.micros[moments.fits], counts[moments.fits])

    return trial.distribution(pa.int64(), read_batch)


def _with_nanos(moments: Moments, values: Counted) -> int:
    if not any(layout.has_nanos for layout in moments.layouts):
        return 0
    return int(values.counts[moments.fits & (moments.nanos > 0)].sum())


def _extremes(moments: Moments) -> list[tuple[int, int]]:
    if not moments.layouts:
        return []
    micros = moments.micros if moments.fits.all() else moments.micros[moments.fits]
    low, high = int(micros.min()), int(micros.max())
    if not any(layout.has_nanos for layout in moments.layouts):
        return [(low, 0), (high, 0)]
    nanos = moments.nanos[moments.fits]
    return [(low, int(nanos[micros == low].min())), (high, int(nanos[micros == high].max()))]


def _nanoseconds(tally: _Tally, value_type: ValueType) -> Literal["none", "kept", "cut"]:
    if not tally.with_nanos:
        return "none"
    is_in_reach = all(abs(micros) < NANOSECOND_REACH for micros, _ in tally.extremes)
    return "kept" if value_type == "timestamp" and is_in_reach else "cut"


def _proves_other_order(tally: _Tally) -> bool:
    other = tally.for_other_order
    return other.cells > tally.for_this_order.cells and other.settles(tally.two_way)


def _doubt_of_order(tally: _Tally, day_first: bool) -> str | None:
    """Returns a sentence that says why the order of day and month is in doubt, or None if it is settled."""
    this, other = tally.for_this_order, tally.for_other_order
    if _may_start_with_the_year(set(tally.leading_numbers), set(tally.short_years)):
        return "The dates are ambiguous: the year may come first, and then only the step parse-date can read them."
    if this.cells and other.cells >= _TELLING_SHARE * this.cells:
        return "Day and month are ambiguous: both orders occur."
    is_customary = day_first and all(layout.is_dotted for layout in tally.layouts if layout.has_open_order)
    if not tally.two_way or this.settles(tally.two_way) or (is_customary and not other.cells):
        return None
    if this.cells or other.cells:
        return "Day and month are ambiguous: the few dates that would settle their order may be mistakes."
    return "Day and month are ambiguous: no date settles their order."


def _may_start_with_the_year(first: set[int], last: set[int]) -> bool:
    """Spots dates such as 24/03/15, whose last numbers are days and whose first are a few past years."""
    if not first or not last <= _DAYS_OF_A_MONTH or max(last) < _SHORTEST_MONTH:
        return False
    return 2 * len(first) < len(last) and 2000 + max(first) <= datetime.date.today().year + 1


def _is_partly_zoned(tally: _Tally) -> bool:
    return len({layout.has_zone for layout in tally.layouts if layout.has_time}) > 1


def _notes(tally: _Tally, spellings: list[str], latest_year: int) -> Iterator[str]:
    if len(spellings) > 1:
        yield f"The dates are spelled in {len(spellings)} ways: {first_few(spellings, _MOST_LISTED_SPELLINGS)}."
    if 2000 + max(tally.short_years, default=0) > datetime.date.today().year:
        yield f"Two-digit years were taken to come last, and to mean {latest_year - 99} to {latest_year}."
    elif any(layout.has_short_year and layout.has_open_order and not layout.is_dotted for layout in tally.layouts):
        yield "Two-digit years were taken to come last."
    if _is_partly_zoned(tally):
        yield "Only some values name a time zone. The others were taken as UTC."
    if tally.infinities:
        yield f"Statistics leave out the cells that are infinity or -infinity ({tally.infinities:,})."
