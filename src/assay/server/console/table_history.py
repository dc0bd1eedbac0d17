"""A table over time, and how two of its profiles differ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fastapi import APIRouter, Response

from assay.profiling.model import ColumnProfile, TableProfile
from assay.report import profile_words
from assay.report.text import number, share
from assay.server.console.place import AtTable
from assay.server.console.visit import one_page
from assay.workspace.runs.stored_results import restored

router = APIRouter()
_PAGE = 30


@dataclass(frozen=True)
class _Difference:
    column: str
    measure: str
    then: str
    now: str


def _figure(value: float | str | None) -> str:
    return "–" if value is None else value if isinstance(value, str) else number(value)


_MEASURES: dict[str, Callable[[ColumnProfile, int], str]] = {
    "Type": lambda column, _: column.type,
    "Class": lambda column, _: profile_words.class_label(column) or "–",
    "Filled": lambda column, rows: share(profile_words.filled(column, rows), rows),
    "Invalid": lambda column, rows: share(column.invalid, rows),
    "Distinct": lambda column, _: f"{column.distinct:,}",
    "Median": lambda column, _: _figure(column.median),
    "Range": lambda column, _: " to ".join(profile_words.value_range(column) or "–"),
}


@router.get("/table/history")
def history_page(
    place: AtTable, before: int | None = None, then: int | None = None, now: int | None = None
) -> Response:
    """`then` and `now` are the runs to compare: by default, the last two that made a profile."""
    workspace = place.visit.workspace
    entries, older = one_page(
        partial(workspace.table_timeline, place.source, place.table, place.part, before), "run", _PAGE
    )
    profiles = {entry.run: entry.profile for entry in entries if entry.profile}
    pair, differences = [then, now] if {then, now} <= profiles.keys() else list(profiles)[1::-1], None
    if len(pair) == 2:
        differences = _differences(
            *(restored(TableProfile, workspace.snapshot_result(profiles[run or 0])) for run in pair)
        )
    return place.page(
        "table_history.html", entries=entries, older=older, before=before, pair=pair, differences=differences
    )


def _differences(then: TableProfile, now: TableProfile) -> list[_Difference]:
    old, new = ({column.name: column for column in table.columns} for table in (then, now))
    found = [_Difference("", "Rows", f"{then.rows:,}", f"{now.rows:,}")]
    for name in new | old:
        if name in old and name in new:
            found += (
                _Difference(name, measure, of(old[name], then.rows), of(new[name], now.rows))
                for measure, of in _MEASURES.items()
            )
        else:
            found.append(_Difference(name, "Column", *("present" if name in each else "absent" for each in (old, new))))
    return [each for each in found if each.then != each.now]
