"""Which rows have expired. Text is read as a date in any spelling that a profile reads."""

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
from assay.quality.rules.typings import typing_as
from assay.values.buffers import Bools, as_numpy, from_numpy, trim
from assay.values.moments import DAY, Moments, parse_moments
from assay.values.types import USUAL_LATEST_YEAR

_INSTANT = pa.timestamp("us", "UTC")


def cutoff_for(spec: TableSpec, columns: Columns, earlier: Cutoff | None) -> Cutoff | None:
    if not spec.expire:
        return None
    name, day_first = column_named(spec.expire.column, columns), spec.expire.day_first
    if columns[name] not in ("date", "timestamp", "timestamp_ntz", "string"):
        raise TableError(
            f"Rows expire by a date or a timestamp, and {name!r} is of type {columns[name]}. Name another column."
        )
    if day_first is None and earlier and earlier.column == name:
        day_first = earlier.day_first
    return Cutoff(name, (datetime.now(UTC) - spec.expire.after).isoformat(), day_first)


def order_in(engine: Engine, texts: Table, cutoff: Cutoff, *, is_given: bool) -> bool | None:
    """Whether the column has its days first. None if none of its dates depends on that."""
    shown, has_dates, is_open = set(), False, False
    for moments in (_moments(rows[0], day_first=True) for rows in texts.batches()):
        has_dates |= bool(moments.fits.any() or moments.fits_swapped_only.any())
        is_open |= bool(moments.is_two_way.any())
        if moments.fits_unswapped_only.any() or any(layout.is_dotted for layout in moments.layouts):
            shown.add(True)
        if moments.fits_swapped_only.any():
            shown.add(False)
    if not has_dates:
        raise TableError(f"No value of {cutoff.column!r} is a date. Let rows expire by another column.")
    if is_given:
        return cutoff.day_first
    if cutoff.day_first is not None and shown <= {cutoff.day_first}:  # as an earlier expiry has settled it
        return cutoff.day_first
    if len(shown) == 1 and _profile_settles_order(engine, texts):
        return shown.pop()
    if is_open:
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
    """How many are neither null nor a date."""
    moments = _moments(texts.drop_null(), day_first=bool(day_first))
    return int(np.sum(~(moments.fits | (moments.fits_swapped_only & (day_first is None)))))


def is_expired(rows: pa.RecordBatch, cutoff: Cutoff) -> pa.Array:
    """A day expires once all of it has, and a time without a zone is in UTC."""
    values, before = rows[column_named(cutoff.column, rows.schema.names)], datetime.fromisoformat(cutoff.before)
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
    """While the order of day and month is unknown, a date must be old in each order that it can be read in."""
    distinct = texts.fill_null("").dictionary_encode()
    is_old, is_recent = np.zeros((2, len(distinct.dictionary)), bool)
    for order in (True, False) if day_first is None else (day_first,):
        moments = _moments(distinct.dictionary, day_first=order)
        for layout, places in moments.layouts.items():
            is_past = moments.micros[places] + (0 if layout.has_time else DAY - 1) < micros
            is_old[places] |= is_past
            is_recent[places] |= ~is_past
    found: Bools = (is_old & ~is_recent)[as_numpy(distinct.indices)]
    return found


def _moments(texts: pa.Array, *, day_first: bool) -> Moments:
    return parse_moments(trim(texts.fill_null("")), day_first=day_first)
