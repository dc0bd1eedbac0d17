"""A column's type, and the typed view of its text."""

from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Bools, as_numpy

ValueType = Literal["integer", "decimal", "boolean", "date", "timestamp", "time", "text", "empty"]

USUAL_LATEST_YEAR = 2068
"""Of those that two digits stand for. As in POSIX, 68 is 2068, and 69 is 1969."""
_TRUE = ("true", "yes", "t", "y", "wahr", "ja", "vrai", "oui")
_FALSE = ("false", "no", "f", "n", "falsch", "nein", "faux", "non")


@dataclass(frozen=True)
class Typing:
    """All that it takes to read a column's cells as its profile did."""

    type: ValueType
    placeholders: frozenset[str] = frozenset()
    """Trimmed."""
    decimal_comma: bool = False
    day_first: bool = False
    latest_year: int = USUAL_LATEST_YEAR
    """The last year that two digits stand for."""
    unit: str | None = None
    """Set where a few numbers carry another unit than this one, and so are invalid. Empty for bare numbers."""
    ambiguity: str | None = None
    """Set where the cells' meaning is in doubt: sentences that say why, and name the flag that settles it."""
    has_doubtful_misfits: bool = False
    """Some cells are invalid only because of the guess: the other decimal mark or date order would read them too."""
    digits: int | None = None
    """Enough for any of its numbers, `scale` of them after the point. None where only a float can hold them."""
    scale: int = 0
    in_utc: bool = False
    """Some of its timestamps name a zone."""
    partly_zoned: bool = False
    """Some of its times have an offset from UTC, and others name no zone."""
    local: bool = False
    """A time that names its zone is read on its own clock, and not in UTC. A date always is."""
    nanoseconds: Literal["none", "kept", "cut"] = "none"
    """Whether cells have digits past the microsecond. Only timestamps from 1678 to 2261 can keep them."""
    has_infinity: bool = False
    """Some cells are `infinity` or `-infinity`, which databases write for an open end."""
    lenient: bool = False
    """The user asked for this type, so `007` is a number, and `1` and `0` are booleans."""

    @property
    def is_instant(self) -> bool:
        """Whether times of all zones are put on one clock."""
        return self.type == "timestamp" and not self.local

    def in_notation_of(self, other: "Typing") -> "Typing":
        """The same type, for cells that are written as those of the other typing are."""
        return replace(
            self,
            decimal_comma=other.decimal_comma,
            day_first=other.day_first,
            latest_year=other.latest_year,
            unit=other.unit,
        )


def stored_type(kind: pa.DataType) -> ValueType | None:
    """The type of a column that its source has typed; None for text."""
    if pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale <= 0):
        return "integer"
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "decimal"
    if pa.types.is_temporal(kind):
        return "date" if pa.types.is_date(kind) else "time" if pa.types.is_time(kind) else "timestamp"
    return "boolean" if pa.types.is_boolean(kind) else None


def parse_booleans(text: pa.Array) -> tuple[Bools, Bools]:
    """Which values are true, and which are false."""
    index = as_numpy(pc.index_in(pc.ascii_lower(text), pa.array(_TRUE + _FALSE)).fill_null(-1))
    return (index >= 0) & (index < len(_TRUE)), index >= len(_TRUE)
