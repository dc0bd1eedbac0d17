"""Where the next read of a table starts.

A mark is a whole number: the watermark itself, or its microseconds since 1970. The *edge* is a mark that every row
written from now on will reach. Rows that were written earlier but are not yet committed may lie below it, so each
database also says how far its open transactions hold the next read back.
"""

import math
import re
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.ingest.capture.shapes import Column
from assay.ingest.group import DEFAULT_NUMERIC_OVERLAP, DEFAULT_OVERLAP, TableError, TableSpec
from assay.values.buffers import as_numpy

SECOND = 1_000_000
_HOUR = 3_600 * SECOND
DAY = 24 * _HOUR
_MICROSECOND = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1)
_DAWN = (datetime(1, 1, 2) - _EPOCH) // _MICROSECOND
"""Earlier stamps stand for none: zero dates, and minus infinity."""
# No clock on earth is further from UTC, in summer or in winter.
_MOST_BEHIND, _MOST_AHEAD = 12 * _HOUR, 14 * _HOUR
_NAMES_A_TIME = re.compile(r"(?i:time|date|stamp|epoch|modif|change|creat|(^|_)(at|on|ts)$)|[a-z](At|On)$")


class Watermark:
    """Sees the marks of one read."""

    def __init__(self, column: Column, table: TableSpec, clock: int) -> None:
        if not column.stamp:
            raise TableError(
                f"The watermark {column.name!r} is {column.declared}. Choose a timestamp, a date or a rising number."
            )
        self.column, self._clock = column, clock
        self.is_number = column.stamp == "number"
        overlap = table.overlap
        if overlap is None:
            overlap = DEFAULT_NUMERIC_OVERLAP if self.is_number else DEFAULT_OVERLAP
        if isinstance(overlap, int) != self.is_number and overlap:
            wanted = (
                "a number, so `overlap` takes a whole number" if self.is_number else "a time, so `overlap` takes an age"
            )
            raise TableError(f"The watermark {column.name!r} is {wanted}. Mend the group file.")
        self.overlap = overlap if isinstance(overlap, int) else overlap // _MICROSECOND
        self._highest: int | None = None

    def literal(self, mark: int) -> str:
        """For a session in UTC."""
        return f"{mark:d}" if self.is_number else f"'{_EPOCH + max(mark, _DAWN) * _MICROSECOND}'"

    def reaches(self, name: str, mark: int) -> str:
        """SQL for the rows at or past a mark, and those that have none."""
        unset = "" if self.is_number else f" OR {name} < {self.literal(_DAWN)}"
        return f"({name} >= {self.literal(mark)} OR {name} IS NULL{unset})"

    def see(self, values: pa.Array) -> None:
        """A stamp in the future counts for nothing: it would hide the changes until then."""
        values = values.drop_null()
        if not self.is_number:
            values = micros(values)
            ahead = 0 if self.column.stamp == "instant" else _MOST_AHEAD
            values = values.filter(as_numpy(values) <= self._clock + ahead)
        elif _NAMES_A_TIME.search(self.column.name):
            values = values.filter(_epoch_seconds(values) <= self._clock / SECOND)
        elif pa.types.is_floating(values.type):
            values = values.filter(pc.is_finite(values))
        if (highest := pc.max(values).as_py()) is not None and math.isfinite(highest):
            self._highest = latest(self._highest, math.floor(highest))

    def lowest(self, values: pa.Array) -> int | None:
        low = pc.min(values if self.is_number else micros(values)).as_py()
        return None if low is None else math.floor(low)

    def edge(self, before: int | None) -> int | None:
        if self._highest is None or self.is_number:
            return latest(before, self._highest)
        now = self._clock - (0 if self.column.stamp == "instant" else _MOST_BEHIND)
        edge = min(self._highest, now)
        # A column may cut off what it has no digits for.
        return latest(before, edge - edge % (DAY if self.column.stamp == "day" else SECOND))


def micros(moments: pa.Array) -> pa.Array:
    return (moments.cast(pa.timestamp("us")) if pa.types.is_date(moments.type) else moments).cast(pa.int64())


def _epoch_seconds(numbers: pa.Array) -> np.ndarray:
    """Their size tells seconds since 1970 from their thousandths, millionths and billionths."""
    values = as_numpy(numbers.cast(pa.float64(), safe=False))
    seconds: np.ndarray = values / 1_000.0 ** np.searchsorted([1e11, 1e14, 1e17], values)
    return seconds


def latest(*marks: int | None) -> int | None:
    """None lies before every mark."""
    return max((mark for mark in marks if mark is not None), default=None)


def earliest(*marks: int | None) -> int | None:
    known = [mark for mark in marks if mark is not None]
    return min(known) if len(known) == len(marks) else None
