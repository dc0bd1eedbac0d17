"""Where the next read of a table starts.

A mark is a whole number: the watermark itself, or its microseconds since 1970. The *edge* is a mark that every row
written from now on will reach. Rows that were written earlier but are not yet committed may lie below it, so each
database also says how far its open transactions hold the next read back.
"""

import math
import re
from datetime import datetime, timedelta
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.ingest.group import DEFAULT_NUMERIC_OVERLAP, DEFAULT_OVERLAP, TableError, TableSpec
from assay.sources.databases.catalog import CatalogColumn
from assay.values.buffers import as_numpy

Stamp = Literal["instant", "local", "day", "number"]
"""What kind of watermark a column makes. `local` is a timestamp without a zone."""

SECOND = 1_000_000
_HOUR = 3_600 * SECOND
DAY = 24 * _HOUR
_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1)
_DAWN = (datetime(1, 1, 2) - _EPOCH) // _MICROSECOND
"""Earlier stamps stand for none: zero dates, and minus infinity."""
# No clock on earth is further from UTC, in summer or in winter.
_MOST_BEHIND = 12 * _HOUR
_MOST_AHEAD = 14 * _HOUR
_FINER_UNITS_FROM = [1e11, 1e14, 1e17]
"""From these sizes on, a time since 1970 is in milliseconds, in microseconds and in nanoseconds."""
_NAMES_A_TIME = re.compile(r"(?i:time|date|stamp|epoch|modif|change|creat|(^|_)(at|on|ts)$)|[a-z](At|On)$")


def stamp_of(column: CatalogColumn) -> Stamp | None:
    """Returns the kind of watermark that a column makes, or None if it can be none."""
    kind = (column.mark or column).type
    if pa.types.is_timestamp(kind):
        return "instant" if kind.tz else "local"
    if pa.types.is_date(kind):
        return "day"
    return "number" if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_floating(kind) else None


class Watermark:
    """A table's watermark column during one read. It sees the rows' marks, and works out the new edge."""

    def __init__(self, column: CatalogColumn, spec: TableSpec, clock: int) -> None:
        self.column = column
        self.stamp = stamp_of(column)
        if not self.stamp:
            raise TableError(
                f"The watermark {column.name!r} is {column.declared}. Choose a timestamp, a date or a rising number."
            )
        self.is_number = self.stamp == "number"
        self.overlap = self._as_mark(spec.overlap)
        self.has_seen_rows = False
        self._clock = clock
        self._highest: int | None = None

    def _as_mark(self, overlap: int | timedelta | None) -> int:
        if overlap is None:
            overlap = DEFAULT_NUMERIC_OVERLAP if self.is_number else DEFAULT_OVERLAP
        if overlap and isinstance(overlap, int) != self.is_number:
            kind, wanted = ("a number", "a whole number") if self.is_number else ("a time", "an age")
            raise TableError(
                f"The watermark {self.column.name!r} is {kind}, so `overlap` takes {wanted}. Mend the group file."
            )
        return overlap if isinstance(overlap, int) else overlap // _MICROSECOND

    def literal(self, mark: int) -> str:
        """Returns a mark as SQL, for a session whose time zone is UTC."""
        if self.is_number:
            return f"{mark:d}"
        return self.column.literal.format(str(_EPOCH + max(mark, _DAWN) * _MICROSECOND))

    def reaches(self, name: str, mark: int) -> str:
        """Returns a condition for the rows at or past a mark, and those that have none. `name` is already quoted."""
        unset = "" if self.is_number else f" OR {name} < {self.literal(_DAWN)}"
        return f"({name} >= {self.literal(mark)} OR {name} IS NULL{unset})"

    def see(self, values: pa.Array) -> None:
        """Notes the highest mark. A stamp in the future does not count, since it would hide the changes until then."""
        self.has_seen_rows |= len(values) > 0
        values = values.drop_null()
        if not self.is_number:
            values = _microseconds(values)
            ahead = 0 if self.stamp == "instant" else _MOST_AHEAD
            values = values.filter(as_numpy(values) <= self._clock + ahead)
        elif _NAMES_A_TIME.search(self.column.name):
            values = values.filter(_epoch_seconds(values) <= self._clock / SECOND)
        elif pa.types.is_floating(values.type):
            values = values.filter(pc.is_finite(values))
        if (highest := pc.max(values).as_py()) is not None and math.isfinite(highest):
            self._highest = latest(self._highest, math.floor(highest))

    def lowest(self, values: pa.Array) -> int | None:
        low = pc.min(values if self.is_number else _microseconds(values)).as_py()
        return None if low is None else math.floor(low)

    def edge(self, before: int | None) -> int | None:
        """Returns the edge after this read, which never lies below the edge `before` it."""
        if self._highest is None or self.is_number:
            return latest(before, self._highest)
        now = self._clock - (0 if self.stamp == "instant" else _MOST_BEHIND)
        edge = min(self._highest, now)
        # A column may cut off what it has no digits for.
        return latest(before, edge - edge % (DAY if self.stamp == "day" else SECOND))


def _microseconds(moments: pa.Array) -> pa.Array:
    return moments.cast(pa.timestamp("us")).cast(pa.int64())


def _epoch_seconds(numbers: pa.Array) -> np.ndarray:
    """Converts times since 1970 to seconds, whichever unit their size shows them to be in."""
    values = as_numpy(numbers.cast(pa.float64(), safe=False))
    seconds: np.ndarray = values / 1_000.0 ** np.searchsorted(_FINER_UNITS_FROM, values)
    return seconds


def latest(*marks: int | None) -> int | None:
    """Returns the highest mark. Here and in `earliest`, None lies before every mark."""
    return max((mark for mark in marks if mark is not None), default=None)


def earliest(*marks: int | None) -> int | None:
    known = [mark for mark in marks if mark is not None]
    return min(known) if len(known) == len(marks) else None
