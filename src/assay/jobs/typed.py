"""The typed view of a flow's text, for steps that need numbers, dates or SQL."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine.needs import Kind
from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.step import EachColumn, Rejecting
from assay.jobs.wiring import Wiring
from assay.profiling.inference import infer
from assay.profiling.survey import survey
from assay.profiling.table import hints_for
from assay.profiling.typed import Trial
from assay.quality.rules.typings import typing_as
from assay.values.buffers import trim
from assay.values.conversion import convert, filled_text
from assay.values.placeholders import could_be_placeholders, spell_null
from assay.values.types import Typing

Reader = Callable[[pa.Array], pa.Array]


def reader(rows: Flow, column: str, typing: Typing, wiring: Wiring) -> Reader:
    """Reads cells as this type; null where one is missing or unreadable.

    Unless the read step says how, the whole column settles its decimal mark or the order of day and month first.
    """
    options, is_number = rows.context.options, typing.type in ("integer", "decimal")
    settled = replace(typing, lenient=True)

    def settle() -> None:
        nonlocal settled
        own = settled_typing(rows, column, "number" if is_number else "moment")
        settled = replace(settled, decimal_comma=own.decimal_comma, day_first=own.day_first)

    if pa.types.is_string(rows.schema.field(column).type) and typing.type not in ("boolean", "time"):
        if (options.decimal_comma if is_number else options.day_first) is None:
            rows.before_rows(wiring.blamed(settle))
        settled = replace(settled, decimal_comma=bool(options.decimal_comma), day_first=bool(options.day_first))
    return lambda cells: convert(meant_text(cells), settled).values


def settled_typing(rows: Flow, column: str, kind: Kind | None = None) -> Typing:
    """How the column reads as this kind, or as the type that its profile finds. Rather than guess, the job stops."""
    counted = rows.counted(column)
    if not (found := survey(counted, top=1)):
        return Typing("empty")
    trial = Trial(counted, found, hints_for(rows.loaded(), rows.context), top=1)
    typing = typing_as(trial, kind) if kind else infer(trial).typing
    if typing.ambiguity:
        raise AssayError(f"It needs the values of {column!r}. {typing.ambiguity} {IN_A_JOB}")
    return typing


IN_A_JOB = "In a job, set `day_first` or `decimal_comma` on the read step."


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

    def reasons(self, before: pa.RecordBatch, after: pa.RecordBatch, rows: Flow) -> pa.Array:
        return pc.coalesce(
            *(
                unreadable(
                    before[column], after[rows.find(target) or target], f"A cell of {column!r} is not {self.wanted()}."
                )
                for column, target in self.targets(rows)
            )
        )
