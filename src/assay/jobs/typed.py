"""Reads a flow's text as numbers, dates or booleans, for the steps that convert or compare them."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.notation import agreed_hints, settled_typing
from assay.jobs.step import Converter, EachColumn, Reasons, Rejecting
from assay.jobs.stream_checks import PARTLY_ZONED, watch_moments, watch_units
from assay.jobs.wiring import Wiring
from assay.quality.rules.typings import KIND_OF
from assay.values.buffers import trim
from assay.values.centuries import usual_latest_year
from assay.values.conversion import convert, filled_text
from assay.values.counted import as_text
from assay.values.moments import digits_past
from assay.values.placeholders import could_be_placeholders, spell_null
from assay.values.types import Typing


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
