"""The typed view of a flow's text, for steps that need numbers, dates or SQL."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.notation import agreed_hints, settled_typing
from assay.jobs.step import EachColumn, Reasons, Rejecting
from assay.jobs.streaming import PARTLY_ZONED, watch_moments, watch_units
from assay.jobs.wiring import Wiring
from assay.quality.rules.typings import KIND_OF
from assay.values.buffers import trim
from assay.values.centuries import usual_latest_year
from assay.values.conversion import convert, filled_text
from assay.values.placeholders import could_be_placeholders, spell_null
from assay.values.types import Typing

Converter = Callable[[pa.Array], pa.Array]


def reader(rows: Flow, column: str, typing: Typing, wiring: Wiring) -> Converter:
    """Reads cells as this type; null where one is missing or unreadable.

    Unless the read step gives the decimal mark or the order of day and month, the rows are stored, and the whole column
    first settles how it is written.
    """
    hints, stored = agreed_hints(rows, column), rows.schema.field(column).type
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
            rows.to_count += [] if wiring.when else [column]
    if getattr(stored, "tz", None) and (typing.local or typing.type == "date"):
        # As text, these cells are in UTC. Their own clock is that of the column's zone.
        return lambda cells: convert(pc.local_timestamp(cells.cast(stored)), settled).values
    return lambda cells: convert(meant_text(cells), settled).values


def lenient_typing(rows: Flow, column: str, typing: Typing) -> Typing:
    """Reads the cells that are of this type, however few, in the column's own notation."""
    own = settled_typing(rows, column, KIND_OF[typing.type])
    if own.partly_zoned and typing.is_instant:
        raise AssayError(PARTLY_ZONED.format(column))
    return replace(typing, lenient=True).in_notation_of(own)


def meant_text(cells: pa.Array) -> pa.Array:
    """Null for missing cells and for `N/A` and its like. A mark such as `?` or `x` could mean more, so it stays."""
    text = filled_text(cells)
    trimmed = trim(text.fill_null(""))
    return pc.if_else(spell_null(trimmed), None, text) if could_be_placeholders(trimmed).any() else text


def unreadable(cells: pa.Array, made: pa.Array, reason: str) -> pa.Array:
    """The reason for each cell that meant something, and of which nothing was made."""
    return pc.if_else(pc.and_(meant_text(cells).is_valid(), made.is_null()), reason, None)


class Conversion(EachColumn, Rejecting):
    """Missing cells and `N/A` become empty."""

    def wanted(self) -> str:
        """What a cell must be, as in `a date`."""
        raise NotImplementedError

    def reasons(self, rows: Flow) -> Reasons:
        pairs, wanted = [(column, rows.find(target) or target) for column, target in self.targets(rows)], self.wanted()
        return lambda before, after: pc.coalesce(
            *(unreadable(before[old], after[new], f"A cell of {old!r} is not {wanted}.") for old, new in pairs)
        )
