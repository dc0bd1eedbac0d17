"""The typed view of a flow's text, for steps that need numbers, dates or SQL."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.notation import agreed_hints, settled_typing
from assay.jobs.step import EachColumn, Reasons, Rejecting
from assay.jobs.wiring import Wiring
from assay.quality.rules.typings import KIND_OF
from assay.values.buffers import trim
from assay.values.conversion import convert, filled_text
from assay.values.placeholders import could_be_placeholders, spell_null
from assay.values.types import Typing

Converter = Callable[[pa.Array], pa.Array]


def reader(rows: Flow, column: str, typing: Typing, wiring: Wiring) -> Converter:
    """Reads cells as this type; null where one is missing or unreadable.

    The whole column first settles how it is written, unless the read step says all that there is to settle.
    """
    hints, stored = agreed_hints(rows, column), rows.schema.field(column).type
    settled = replace(typing, lenient=True)

    def settle() -> None:
        nonlocal settled
        settled = lenient_typing(rows.part(wiring.when), column, typing)

    if pa.types.is_string(stored) and typing.type not in ("boolean", "time"):
        if KIND_OF[typing.type] == "moment" and hints.day_first is not None and hints.latest_year:
            settled = replace(settled, day_first=hints.day_first, latest_year=hints.latest_year)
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
    if own.partly_zoned and typing.type == "timestamp" and not typing.local:
        raise AssayError(
            f"Some times of {column!r} have an offset from UTC, and others name no zone, so they cannot be put on one "
            "clock. Add the missing offsets first, with the step replace."
        )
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
