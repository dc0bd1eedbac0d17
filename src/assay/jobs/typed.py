"""Reads a flow's text, and the constants that filters compare it with, as numbers, dates or booleans."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import MistakeError
from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.notation import agreed_hints, settled_typing
from assay.jobs.step import Converter, EachColumn, Reasons, Rejecting
from assay.jobs.stream_checks import PARTLY_ZONED, watch_moments, watch_units
from assay.jobs.wiring import Wiring
from assay.values.buffers import trim
from assay.values.centuries import usual_latest_year
from assay.values.conversion import convert, filled_text
from assay.values.counted import as_text
from assay.values.moments import digits_past, parse_moments
from assay.values.placeholders import could_be_placeholders, spell_null
from assay.values.types import KIND_OF, Typing

Compared = Literal["number", "date", "boolean"]
TYPINGS: dict[Compared, Typing] = {
    "number": Typing("decimal", lenient=True),
    "date": Typing("timestamp", has_infinity=True),
    "boolean": Typing("boolean", lenient=True),
}
_SPELLINGS = {"number": "a number such as -12.5", "date": "a date such as 2024-01-31", "boolean": "true or false"}
_FLOAT_DIGITS = 15
"""A float holds this many digits exactly. Longer constants are compared as decimals."""
_FEWEST_PLACES = 9
_MOST_PLACES = 30


def reader(rows: Flow, column: str, typing: Typing, wiring: Wiring) -> Converter:
    """Returns a function that reads the column's cells as this type, with null for missing and unreadable ones.

    Unless the read step gives the decimal mark or the order of day and month, the rows are stored first, and the
    notation is inferred from the whole column.
    """
    hints = agreed_hints(rows, column)
    stored = rows.type_of(column)
    settled = replace(typing, lenient=True)

    def settle() -> None:
        nonlocal settled
        settled = lenient_typing(rows.part(wiring.when), column, typing)

    if pa.types.is_string(stored) and typing.type not in ("boolean", "time"):
        if KIND_OF[typing.type] == "number" and hints.decimal_comma is not None:
            settled = replace(settled, decimal_comma=hints.decimal_comma)
            watch_units(rows, column, settled, wiring)
        elif KIND_OF[typing.type] == "moment" and hints.day_first is not None:
            latest_year = hints.latest_year or usual_latest_year(column)
            settled = replace(settled, day_first=hints.day_first, latest_year=latest_year)
            watch_moments(rows, column, settled, wiring, is_century_given=bool(hints.latest_year))
        else:
            rows.before_rows(wiring.blamed(settle))
            if not wiring.when:
                rows.to_count.append(column)
    if getattr(stored, "tz", None) and (typing.local or typing.type == "date"):
        # As text, these cells are in UTC. Their own clock is that of the column's zone.
        return lambda cells: convert(pc.local_timestamp(cells.cast(stored)), settled).values
    return lambda cells: convert(meant_text(cells), settled).values


def lenient_typing(rows: Flow, column: str, typing: Typing) -> Typing:
    """Returns a typing that reads the cells of this type, however few they are, in the column's own notation."""
    own = settled_typing(rows, column, KIND_OF[typing.type])
    if own.partly_zoned and typing.is_instant:
        raise AssayError(PARTLY_ZONED.format(column))
    return replace(typing, lenient=True).in_notation_of(own)


def meant_text(cells: pa.Array) -> pa.Array:
    """Turns missing cells and words such as `N/A` into null. A mark such as `?` or `x` may mean more, so it stays."""
    text = filled_text(cells)
    trimmed = trim(text.fill_null(""))
    return pc.if_else(spell_null(trimmed), None, text) if could_be_placeholders(trimmed).any() else text


def nanoseconds(cells: pa.Array) -> pa.Array:
    """Returns the digits of each time that lie beyond the microsecond, which are empty for most."""
    return digits_past(as_text(cells), 6).fill_null("")


def unreadable(cells: pa.Array, made: pa.Array, reason: str) -> pa.Array:
    """Returns `reason` where a cell had a value but the cell made from it is null, and null elsewhere."""
    return pc.if_else(pc.and_(meant_text(cells).is_valid(), made.is_null()), reason, None)


class Conversion(EachColumn, Rejecting):
    """A step that converts text to a type, and rejects rows where it cannot. Missing cells and `N/A` become empty."""

    def wanted(self) -> str:
        """Says what a cell must be, such as `a date`. It completes the reason of a rejected row."""
        raise NotImplementedError

    def reasons(self, rows: Flow) -> Reasons:
        pairs = [(column, rows.find(target) or target) for column, target in self.targets(rows)]
        wanted = self.wanted()
        return lambda before, after: pc.coalesce(
            *(unreadable(before[old], after[new], f"A cell of {old!r} is not {wanted}.") for old, new in pairs)
        )


def constants(texts: Sequence[str], kind: Compared, option: str) -> tuple[pa.Array, Typing]:
    """Returns the constants as typed values, and the typing that reads cells so that they compare exactly."""
    cells = pa.array([text.strip() for text in texts], pa.string())
    typing = TYPINGS[kind]
    if kind == "number" and max(sum(map(str.isdigit, text)) for text in texts) > _FLOAT_DIGITS:
        places = max(_FEWEST_PLACES, *(len(text.partition(".")[2]) for text in texts))
        typing = Typing("decimal", lenient=True, digits=38, scale=min(places, _MOST_PLACES))
    values = convert(cells, typing).values
    moments = parse_moments(cells)
    is_ambiguous = "," in "".join(texts) if kind == "number" else moments.is_two_way.any() or moments.short_years
    if values.null_count or is_ambiguous or moments.nanos.any():
        raise MistakeError(f"{option!r} takes {_SPELLINGS[kind]}.", option)
    return values, typing
