"""Decides how a column's text writes numbers and dates. Where that is ambiguous, the job stops instead of guessing."""

from collections.abc import Callable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.jobs.flow import Flow
from assay.jobs.lineage import PLAIN, UNKNOWN, Lineage
from assay.profiling.inference import infer
from assay.profiling.typed import Hints, Trial
from assay.profiling.typings import typing_as
from assay.values.conversion import typed
from assay.values.counted import Counted, as_text
from assay.values.types import Kind, Typing


def agreed_hints(rows: Flow, column: str) -> Hints:
    """Returns the hints, such as the decimal mark, on which all sources of the column's cells agree."""
    first, *others = rows.ways(column)
    if not others:
        return first
    return replace(
        first if all(way.reading.delimiter == first.reading.delimiter for way in others) else UNKNOWN,
        day_first=first.day_first if all(way.day_first == first.day_first for way in others) else None,
        latest_year=first.latest_year if all(way.latest_year == first.latest_year for way in others) else None,
        decimal_comma=first.decimal_comma if all(way.decimal_comma == first.decimal_comma for way in others) else None,
    )


def typing_by(hints: Hints, rows: Flow, column: str, kind: Kind | None = None) -> Typing:
    """Returns how the column reads under these hints: as `kind`, or else as its profiled type. It may be a guess."""
    if not (trial := Trial.of(rows.counted(column), hints)):
        return Typing("empty")
    return typing_as(trial, kind) if kind else infer(trial).typing


def agreed_typing(rows: Flow, column: str, kind: Kind | None = None) -> Typing:
    """Returns how the column reads, and stops if the notations of its several sources would give different values."""
    rows.table()  # If SQL makes the column, its notation is known only once that has run.
    first, *others = (typing_by(way, rows, column, kind) for way in rows.ways(column))
    if not all(read_alike(rows, column, first, other) for other in others):
        raise AssayError(
            f"The cells of {column!r} come from places that write numbers or dates differently. "
            "Convert each part with to-number or to-date before they are put together."
        )
    return next((other for other in others if other.ambiguity), first)


def settled_typing(rows: Flow, column: str, kind: Kind | None = None) -> Typing:
    """Like `agreed_typing`, but also stops at an ambiguous column, such as one that holds only `01/02/2024`."""
    from assay.profiling.typings import refuse_guess

    typing = agreed_typing(rows, column, kind)
    refuse_guess(typing, column)
    return typing


def read_alike(rows: Flow, column: str, one: Typing, other: Typing) -> bool:
    """Tells whether two typings read every cell of the column as the same value."""

    def agree(values: Counted) -> bool:
        left, right = typed(values.text, one), typed(values.text, other)
        if pa.types.is_decimal(left.type) and pa.types.is_decimal(right.type):
            left, right = left.cast(pa.float64(), safe=False), right.cast(pa.float64(), safe=False)
        return bool(left.equals(right))

    return replace(one, ambiguity=None) == replace(other, ambiguity=None) or all(rows.counted(column).map(agree))


def speller(rows: Flow, column: str, made: Lineage) -> tuple[Callable[[pa.Array], pa.Array], Lineage]:
    """Prepares new cells, of the lineage `made`, to go among the old cells of a column, as they do under `when`.

    Returns a kernel that gives their numbers the column's decimal mark, and the lineage of the mixed column.
    """
    old = rows.lineage[column]
    merged = Lineage.merged([old, made])
    has_comma = agreed_hints(rows, column).decimal_comma

    def is_only(notation: Hints) -> bool:
        return {id(way) for each in made.notations for way in each.ways} == {id(notation)}

    if not pa.types.is_string(rows.type_of(column)) or not (is_only(PLAIN) or is_only(UNKNOWN)):
        return lambda cells: cells, merged

    needs_comma = has_comma and is_only(PLAIN)

    def settle() -> None:
        nonlocal needs_comma
        rows.table()  # If SQL makes the cells, their notation is known only once that has run.
        column_has = has_comma or typing_by(agreed_hints(rows, column), rows, column, "number").decimal_comma
        needs_comma = column_has and is_only(PLAIN)

    def spell(cells: pa.Array) -> pa.Array:
        if not needs_comma:
            return cells
        return pc.replace_substring_regex(as_text(cells), r"^(-?\d+)\.(\d+(?:e[-+]?\d+)?)$", r"\1,\2")

    if has_comma is None or (has_comma and not needs_comma):
        rows.before_rows(settle)
    return spell, replace(merged, notations=old.notations)
