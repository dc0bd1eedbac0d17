"""An expression in a database's own SQL, with what is known about its values."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import pyarrow as pa

from assay.errors import AssayError

TermKind = Literal["boolean", "integer", "decimal", "float", "text", "date", "timestamp", "interval", "null", "other"]

ODD_DATE = "an infinite or impossible date"
TIMESTAMP = pa.timestamp("us")
_KINDS: dict[TermKind, Any] = {
    "boolean": pa.types.is_boolean,
    "integer": pa.types.is_integer,
    "decimal": pa.types.is_decimal128,
    "float": pa.types.is_float64,
    "text": pa.types.is_string,
    "date": pa.types.is_date32,
    "timestamp": lambda kind: pa.types.is_timestamp(kind) and kind.unit != "ns",
    "interval": pa.types.is_interval,
    "null": pa.types.is_null,
}


class UntranslatableError(AssayError):
    """The database cannot be relied on to give DuckDB's answer, so the work must be done on a copy of the rows."""

    def __init__(self, construct: str) -> None:
        super().__init__(f"This database cannot be asked for {construct}.")
        self.construct = construct
        """What stands in the way, in a few words, such as "the function md5"."""


class TermDoubt(NamedTuple):
    """A condition that is true where a term's value may differ from DuckDB's, as it may for an infinite date."""

    sql: str
    cause: str
    """What such a row holds, such as "a divisor of zero"."""
    is_aggregate: bool = False
    """It is about a group of rows, and not about each row."""


class IndexedColumn(NamedTuple):
    """A column as its indexes know it. It equals a term wherever that is not null."""

    sql: str
    texts: str = r"[ -~]*"
    """A regular expression for the texts that it can be compared with. Any character set holds those in ASCII."""


@dataclass(frozen=True)
class SqlTerm:
    sql: str
    """It needs no brackets around it, and raises no error on any row. For a boolean, it is a condition."""
    type: pa.DataType
    doubts: tuple[TermDoubt, ...] = ()
    digits: int | None = None
    """The most digits of a date's year, or before a number's point, if that is known and the type does not tell.

    A float also has at most so many zeros after its point.
    """
    is_aggregate: bool = False
    is_constant: bool = False
    value: Any = None
    """A constant's value."""
    column: IndexedColumn | None = None
    lookups: tuple[str, ...] = ()
    """Conditions that an index can serve, and that are true wherever this condition is."""

    @property
    def kind(self) -> TermKind:
        return kind_of(self.type)

    @property
    def scale(self) -> int:
        return int(getattr(self.type, "scale", 0))

    @property
    def whole_digits(self) -> int:
        """The most digits that an integer or a decimal has before its point."""
        if self.digits is not None:
            return self.digits
        if self.kind == "decimal":
            return int(self.type.precision - self.scale)
        return len(str(2 ** (self.type.bit_width - pa.types.is_signed_integer(self.type))))


def kind_of(arrow_type: pa.DataType) -> TermKind:
    return next((kind for kind, fits in _KINDS.items() if fits(arrow_type)), "other")


def doubts_of(condition: str, cause: str = "an unusual value") -> tuple[TermDoubt, ...]:
    return (TermDoubt(f"({condition})", cause),)
