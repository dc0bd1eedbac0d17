"""A column's type, and all that it takes to read its text as that type."""

from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Bools, as_numpy

ValueType = Literal["integer", "decimal", "boolean", "date", "timestamp", "time", "text", "empty"]
Kind = Literal["text", "number", "moment", "time", "boolean"]
"""Values of one kind can be compared with each other."""
KIND_OF: dict[ValueType, Kind] = {
    "integer": "number",
    "decimal": "number",
    "date": "moment",
    "timestamp": "moment",
    "time": "time",
    "boolean": "boolean",
    "text": "text",
    "empty": "text",
}

USUAL_LATEST_YEAR = 2068
"""This is the last year that two digits usually stand for. As in POSIX, 68 is 2068, and 69 is 1969."""
_TRUE = ("true", "yes", "t", "y", "wahr", "ja", "vrai", "oui")
_FALSE = ("false", "no", "f", "n", "falsch", "nein", "faux", "non")


@dataclass(frozen=True)
class Typing:
    """All that it takes to read a column's cells as its profile did."""

    type: ValueType
    placeholders: frozenset[str] = frozenset()
    """The values that stand for missing in this column, trimmed."""
    decimal_comma: bool = False
    day_first: bool = False
    latest_year: int = USUAL_LATEST_YEAR
    """The last year that two digits stand for."""
    unit: str | None = None
    """The column's unit, if a few numbers carry another and so are invalid. It is empty for bare numbers."""
    ambiguity: str | None = None
    """If the cells' meaning is in doubt, these sentences say why, and name the flag that settles it."""
    has_doubtful_misfits: bool = False
    """Some cells are invalid only because of the guess: the other decimal mark or date order would read them too."""
    digits: int | None = None
    """The digits that its numbers need, `scale` of them after the point, or None if only a float holds them."""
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
        """Returns the same type, for cells that are written as those of the other typing are."""
        return replace(
            self,
            decimal_comma=other.decimal_comma,
            day_first=other.day_first,
            latest_year=other.latest_year,
            unit=other.unit,
        )


def stored_type(kind: pa.DataType) -> ValueType | None:
    """Returns the type of a column that its source has typed, or None for text."""
    if pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale <= 0):
        return "integer"
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return "decimal"
    if pa.types.is_date(kind):
        return "date"
    if pa.types.is_time(kind):
        return "time"
    if pa.types.is_temporal(kind):
        return "timestamp"
    return "boolean" if pa.types.is_boolean(kind) else None


def parse_booleans(text: pa.Array) -> tuple[Bools, Bools]:
    """Marks the values that spell true, and those that spell false."""
    index = as_numpy(pc.index_in(pc.ascii_lower(text), pa.array(_TRUE + _FALSE)).fill_null(-1))
    return (index >= 0) & (index < len(_TRUE)), index >= len(_TRUE)
