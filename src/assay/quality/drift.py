"""How a table differs from its baseline. A change counts only if it is both large and too large for chance."""

import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.profiling.column import ColumnStudy
from assay.profiling.numeric import SPELLING_WITH_COMMA
from assay.quality.model import Drift
from assay.sources import Loaded
from assay.sources.model import Narrowing
from assay.values.buffers import Floats, Ints, as_numpy
from assay.values.counted import Counted
from assay.values.numbers import parse_numbers
from assay.values.types import Typing

if TYPE_CHECKING:
    from assay.quality.baseline import Baseline, BaselineColumn, BaselineTable

_SIGMAS = 4.5
"""Chance goes this far about once in 150,000 comparisons."""
_SMALLEST_GAP = 0.02
"""The share of missing or invalid cells must rise by this much."""
_SMALLEST_SHIFT = 0.1
"""This share of the numbers must move, or the share of a category must move by this much."""
_RARE_COUNT = 5
_QUARTILES = [0.25, 0.5, 0.75]
_NUMBERS = {"integer", "decimal"}
_VALUES_LISTED = 10


def table_drift(baseline: "Baseline", names: Sequence[str], *, is_complete: bool) -> dict[str, list[Drift]]:
    """Finds the tables that are new or gone. If all were asked for, those that are gone are listed under the first."""
    paired = baseline.paired_with(names)
    drift = {
        name: [] if name in paired else [Drift(None, "added_table", "The baseline lacks this table.")] for name in names
    }
    for table in baseline.tables:
        if is_complete and table not in paired.values():
            drift[names[0]].append(Drift(None, "removed_table", f"The baseline's table {table.name} is gone."))
    return drift


def find_drift(before: "BaselineTable", now: Loaded, studies: Sequence[ColumnStudy]) -> Iterator[Drift]:
    rows, narrowing = now.table.rows, before.narrowing or Narrowing()
    _refuse_part_against_whole(now.name, narrowing.where, now.where)
    earlier = {column.name.casefold(): column for column in before.columns}
    present = {name.casefold() for name in now.log.all_columns or now.table.names}
    for key, column in earlier.items():
        if key not in present:
            yield Drift(column.name, "removed_column", "The column is gone.")
    if before.rows and not rows:
        yield Drift(None, "no_rows", f"The table is empty. The baseline had {before.rows:,} rows.")
    elif 2 * rows < before.rows and not now.may_be_longer:
        yield Drift(None, "lost_rows", f"Most rows are gone: there are {rows:,}, and the baseline had {before.rows:,}.")
    for study in studies:
        if (was := earlier.get(study.profile.name.casefold())) is None:
            if not narrowing.columns:
                yield Drift(study.profile.name, "added_column", "The column is new.")
        elif rows and before.rows:
            yield from _column_drift(was, before.rows, study, rows)


def _refuse_part_against_whole(table: str, earlier: str | None, where: str | None) -> None:
    """Two conditions may differ, as those for two days do."""
    if where and not earlier:
        raise AssayError(
            f"The baseline has all rows of {table}, so those that --where picks would seem to have drifted. "
            "Save one with --where too. To compare all the same, save it with --where true."
        )
    if earlier and not where:
        raise AssayError(
            f"The baseline has only the rows of {table} where {earlier}, so all rows would seem to have drifted. "
            "Check with --where too. To compare all the same, check with --where true."
        )


def _column_drift(was: "BaselineColumn", earlier_rows: int, study: ColumnStudy, rows: int) -> Iterator[Drift]:
    now = study.profile
    invalid = 0 if study.typing.has_doubtful_misfits else now.invalid
    for kind, words, then, today in (
        ("missing", "missing or placeholders", was.missing + was.placeholders, now.missing + now.placeholders),
        ("invalid", "invalid", was.invalid, invalid),
    ):
        is_worse = today / rows > then / earlier_rows
        if is_worse and _shares_differ(then, earlier_rows, today, rows, _SMALLEST_GAP):
            message = f"{today / rows:.1%} of the cells are {words}, against {then / earlier_rows:.1%} in the baseline."
            yield Drift(now.name, kind, message)
    types = {was.type, now.type}
    if types <= _NUMBERS:
        yield from _number_drift(was, earlier_rows - was.missing - was.placeholders - was.invalid, study)
    elif len(types) == 1:
        yield from _category_drift(was, study)
    elif "empty" not in types:
        yield Drift(now.name, "type", f"The type is {now.type}, and was {was.type}.")


def _shares_differ(part: int, whole: int, other_part: int, other_whole: int, smallest: float) -> bool:
    """The arcsine makes a share's scatter independent of its size, so rare events raise no false alarm."""
    first, second = part / whole, other_part / other_whole
    distance = 2 * abs(math.asin(math.sqrt(first)) - math.asin(math.sqrt(second)))
    return abs(first - second) >= smallest and distance > _SIGMAS * math.sqrt(1 / whole + 1 / other_whole)


def _number_drift(was: "BaselineColumn", earlier: int, study: ColumnStudy) -> Iterator[Drift]:
    """Applies the Kolmogorov-Smirnov test at the baseline's quartiles and bin edges."""
    is_counter = was.type == "integer" and was.unique == was.distinct  # ids grow by design
    if (
        is_counter
        or not isinstance(was.median, float)
        or not isinstance(was.q1, float)
        or not isinstance(was.q3, float)
    ):
        return
    edges = [float(entry.to) for entry in was.histogram if entry.to is not None]
    points = np.array([was.q1, was.median, was.q3, *edges])
    expected = np.append(_QUARTILES, np.cumsum([entry.count for entry in was.histogram])[: len(edges)] / earlier)
    typing = study.typing
    if typing.ambiguity:  # today's cells do not tell their decimal mark, so the baseline's holds
        typing = replace(typing, decimal_comma=(was.spelling or "").startswith(SPELLING_WITH_COMMA))
    kernel = functools.partial(_cells_below, points=points, typing=typing)
    below, up_to, (cells, *_) = sum(study.counted.map(kernel))  # type: ignore[misc]
    if not cells:
        return
    # A quartile may be a repeated value, so it says only that its share lies between these two.
    highest = np.append(up_to[: len(_QUARTILES)], below[len(_QUARTILES) :]) / cells
    moved_down, moved_up = (below / cells - expected).max(), (expected - highest).max()
    shift = max(moved_down, moved_up)
    if shift >= max(_SMALLEST_SHIFT, _SIGMAS / 2 * math.sqrt(1 / earlier + 1 / cells)):
        direction = "down" if moved_down >= moved_up else "up"
        yield Drift(
            was.name, "distribution", f"The numbers have shifted: at least {shift:.0%} of them moved {direction}."
        )


def _cells_below(values: Counted, points: Floats, typing: Typing) -> Ints:
    """Gives three rows of counts: of the cells below each point, of those up to it, and of all cells."""
    numbers = parse_numbers(values.trimmed, decimal_comma=typing.decimal_comma, unit=typing.unit)
    order = np.argsort(numbers.floats)
    running = np.append(0, values.counts[numbers.fits][order].cumsum())
    below, up_to = (running[np.searchsorted(numbers.floats[order], points, side)] for side in ("left", "right"))
    return np.array([below, up_to, np.full(len(points), running[-1])])


def _category_drift(was: "BaselineColumn", study: ColumnStudy) -> Iterator[Drift]:
    earlier = Counter({entry.value: entry.count for entry in was.categories})
    if not earlier:
        return
    placeholders = [entry.value for entry in was.placeholder_values]
    placeholders += [entry.value for entry in study.profile.placeholder_values]
    known = pa.array([*earlier, *placeholders], pa.string())

    def tally(values: Counted) -> tuple[Counted, int, Counted]:
        is_known = as_numpy(pc.is_in(values.text, known))
        new = values.where(~is_known)
        return values.where(is_known), new.rows, new.commonest(_VALUES_LISTED)

    parts = list(study.counted.map(tally))
    today = Counter({text: count for old, _, _ in parts for text, count in old.pairs() if text in earlier})
    new_cells = sum(cells for _, cells, _ in parts)
    cells = today.total() + new_cells

    # Where the baseline has rare values, a fresh sample will have others (Good and Turing).
    rare = sum(count < _RARE_COUNT for count in earlier.values())
    by_chance = (rare + _SIGMAS * math.sqrt(rare)) * cells / earlier.total()
    if new_cells > by_chance + _SIGMAS * math.sqrt(by_chance):
        listed = Counted.joined(new for _, _, new in parts).commonest(_VALUES_LISTED).text.to_pylist()
        yield Drift(
            was.name, "new_categories", f"{new_cells:,} of the cells hold values that the baseline lacks.", listed
        )
    moved = [
        text
        for text in earlier
        if cells and _shares_differ(earlier[text], earlier.total(), today[text], cells, _SMALLEST_SHIFT)
    ]
    if moved:
        shares = f"from {earlier[moved[0]] / earlier.total():.0%} to {today[moved[0]] / cells:.0%}"
        yield Drift(was.name, "distribution", f"The values' shares have changed: the first one's {shares}.", moved)
