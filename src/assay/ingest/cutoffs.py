"""Decides which rows have expired. Text is read as a date in any spelling that a profile reads."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.ingest.group import TableError, TableSpec, column_named
from assay.ingest.state import Columns, Cutoff
from assay.profiling.counted import CountedColumn
from assay.profiling.survey import survey
from assay.profiling.typed import Hints, Trial
from assay.profiling.typings import typing_as
from assay.values.buffers import Bools, as_numpy, from_numpy, trim
from assay.values.moments import DAY, Moments, parse_moments
from assay.values.types import USUAL_LATEST_YEAR

_INSTANT = pa.timestamp("us", "UTC")


def cutoff_for(spec: TableSpec, columns: Columns, earlier: Cutoff | None) -> Cutoff | None:
    """Returns the cutoff that the table's `expire` gives now, if it has one. It keeps an earlier one's date order."""
    if not spec.expire:
        return None
    name = column_named(spec.expire.column, columns)
    day_first = spec.expire.day_first
    if columns[name] not in ("date", "timestamp", "timestamp_ntz", "string"):
        raise TableError(
            f"Rows expire by a date or a timestamp, and {name!r} is of type {columns[name]}. Name another column."
        )
    if day_first is None and earlier and earlier.column == name:
        day_first = earlier.day_first
    return Cutoff(name, (datetime.now(UTC) - spec.expire.after).isoformat(), day_first)


def day_first_in(engine: Engine, texts: Table, cutoff: Cutoff, *, is_given: bool) -> bool | None:
    """Returns whether a column of text dates has the day first, or None if no date depends on that.

    `is_given` means that the group file has settled it.
    """
    orders_seen = set()
    has_dates = has_ambiguous = False
    for rows in texts.batches():
        moments = _moments(rows[cutoff.column], day_first=True)
        has_dates |= bool(moments.fits.any() or moments.fits_swapped_only.any())
        has_ambiguous |= bool(moments.is_two_way.any())
        if moments.fits_unswapped_only.any() or any(layout.is_dotted for layout in moments.layouts):
            orders_seen.add(True)
        if moments.fits_swapped_only.any():
            orders_seen.add(False)
    if not has_dates:
        raise TableError(f"No value of {cutoff.column!r} is a date. Let rows expire by another column.")
    if is_given:
        return cutoff.day_first
    if cutoff.day_first is not None and orders_seen <= {cutoff.day_first}:  # An earlier expiry has settled it.
        return cutoff.day_first
    if len(orders_seen) == 1 and _profile_settles_order(engine, texts):
        return orders_seen.pop()
    if has_ambiguous:
        raise TableError(
            f"Dates in {cutoff.column!r} may have the day or the month first. "
            "Write `day_first: true` or `day_first: false` under `expire`."
        )
    return None


def _profile_settles_order(engine: Engine, texts: Table) -> bool:
    """A few dates that can be read in one order only may be mistakes, and must not decide which rows are removed."""
    column = CountedColumn(engine, texts, texts.names[0])
    if not (found := survey(column, top=1)):
        return False
    return not typing_as(Trial(column, found, Hints(latest_year=USUAL_LATEST_YEAR), top=1), "moment").ambiguity


def undated(texts: pa.Array, day_first: bool | None) -> int:
    """Counts the values that are neither null nor a date."""
    moments = _moments(texts.drop_null(), day_first=bool(day_first))
    return int(np.sum(~(moments.fits | (moments.fits_swapped_only & (day_first is None)))))


def is_expired(rows: pa.RecordBatch, cutoff: Cutoff) -> pa.Array:
    """Flags the expired rows. A date expires once all of its day has, and a time without a zone is in UTC."""
    values = rows[column_named(cutoff.column, rows.schema.names)]
    before = datetime.fromisoformat(cutoff.before)
    if values.type == pa.date32():
        return pc.less(values, pa.scalar(before.date())).fill_null(False)
    if pa.types.is_timestamp(values.type):
        return pc.less(values.cast(_INSTANT), pa.scalar(before, _INSTANT)).fill_null(False)
    if values.type != pa.string():
        raise TableError("The column that its rows expire by is no longer a date. Run the step recrawl-data.")
    return from_numpy(_are_before(values, pa.scalar(before, _INSTANT).value, cutoff.day_first))


def unexpired(rows: pa.RecordBatch, cutoff: Cutoff | None) -> pa.RecordBatch:
    return rows.filter(pc.invert(is_expired(rows, cutoff))) if cutoff and len(rows) else rows


def _are_before(texts: pa.Array, micros: int, day_first: bool | None) -> Bools:
    """Flags the texts that are dates before this time. If the date order is unknown, both readings must be."""
    distinct = texts.fill_null("").dictionary_encode()
    is_old, is_recent = np.zeros((2, len(distinct.dictionary)), bool)
    orders = [True, False] if day_first is None else [day_first]
    for order in orders:
        moments = _moments(distinct.dictionary, day_first=order)
        for layout, places in moments.layouts.items():
            is_past = moments.micros[places] + (0 if layout.has_time else DAY - 1) < micros
            is_old[places] |= is_past
            is_recent[places] |= ~is_past
    found: Bools = (is_old & ~is_recent)[as_numpy(distinct.indices)]
    return found


def _moments(texts: pa.Array, *, day_first: bool) -> Moments:
    return parse_moments(trim(texts.fill_null("")), day_first=day_first)
