"""A table over time, and how two of its profiles differ."""

import itertools
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from fastapi import APIRouter, Response

from assay.profiling.model import ColumnProfile, TableProfile
from assay.report import profile_words
from assay.report.text import number, share
from assay.server.console.place import AtTable
from assay.server.console.visit import one_page
from assay.workspace.tables.entries import USERS_METRIC
from assay.workspace.tables.model import Measurement, TimelineEntry

router = APIRouter()
_PAGE = 30
_SCORES = ("score", "completeness", "validity", "consistency", "uniqueness")
_CHARTED = {
    "score": "Score",
    "completeness": "Completeness",
    "validity": "Validity",
    "consistency": "Consistency",
    "uniqueness": "Uniqueness",
    "rows": "Rows",
    "missing_share": "Missing, in %",
    "invalid_share": "Invalid, in %",
    "distinct": "Distinct values",
}


@dataclass(frozen=True)
class _Trend:
    title: str
    points: list[Measurement]
    """The oldest comes first."""
    values: list[float]
    is_score: bool
    has_new_method: bool
    """Whether it leaves out earlier scores, which another method gave."""


@dataclass(frozen=True)
class _Difference:
    column: str
    measure: str
    then: str
    now: str


def _figure(value: float | str | None) -> str:
    if value is None:
        return "–"
    return value if isinstance(value, str) else number(value)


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
    place: AtTable, before: int | None = None, then: int | None = None, now: int | None = None, column: str = ""
) -> Response:
    """`then` and `now` are the runs to compare, by default the last two that made a profile. `column` gets charts."""
    workspace = place.visit.workspace
    timeline = partial(workspace.table_timeline, place.source, place.table, place.part, before)
    entries, older = one_page(timeline, "run", _PAGE)
    profiles = {entry.run: entry.profile for entry in entries if entry.profile}
    pair = sorted(profiles)[-2:]
    if then in profiles and now in profiles:
        pair = [then, now]
    compared = [place.result(TableProfile, profiles[run]) for run in pair] if len(pair) == 2 else []
    metrics = partial(workspace.table_metrics, place.source, place.table, place.part, before=before, limit=_PAGE)
    return place.page(
        "table_history.html",
        entries=entries,
        older=older,
        before=before,
        new_methods=_runs_with_a_new_method(entries),
        pair=pair,
        differences=_differences(*compared) if compared else None,
        trends=_trends(metrics()),
        columns=[each.name for each in compared[-1].columns] if compared else [],
        column=column,
        column_trends=_trends(metrics(column=column), with_flat=True) if column else [],
    )


def _runs_with_a_new_method(entries: list[TimelineEntry]) -> set[int]:
    scored = [entry for entry in entries if entry.score_method]
    return {newer.run for newer, older in itertools.pairwise(scored) if newer.score_method != older.score_method}


def _trends(figures: list[Measurement], *, with_flat: bool = False) -> list[_Trend]:
    """Gives a line for each metric that two runs have recorded. Flat lines are left out, but for the score."""
    by_name: dict[str, list[Measurement]] = defaultdict(list)
    for figure in reversed(figures):
        by_name[figure.name].append(figure)
    methods = {each.run: each.value for each in by_name["score_method"]}
    latest = methods.get(by_name["score"][-1].run) if by_name["score"] else None
    trends = []
    for name in [*_CHARTED, *sorted(name for name in by_name if name.startswith(USERS_METRIC))]:
        points = [each for each in by_name[name] if name not in _SCORES or methods.get(each.run) == latest]
        values = [100 * each.value if name.endswith("_share") and name in _CHARTED else each.value for each in points]
        if len(points) > 1 and (with_flat or name == "score" or len(set(values)) > 1):
            title = _CHARTED.get(name, name.removeprefix(USERS_METRIC))
            trends.append(_Trend(title, points, values, name in _SCORES, len(points) < len(by_name[name])))
    return trends


def _differences(then: TableProfile, now: TableProfile) -> list[_Difference]:
    old = {column.name: column for column in then.columns}
    new = {column.name: column for column in now.columns}
    found = [_Difference("", "Rows", f"{then.rows:,}", f"{now.rows:,}")]
    for name in new | old:
        if name not in old:
            found.append(_Difference(name, "Column", "absent", "present"))
        elif name not in new:
            found.append(_Difference(name, "Column", "present", "absent"))
        else:
            for measure, of in _MEASURES.items():
                found.append(_Difference(name, measure, of(old[name], then.rows), of(new[name], now.rows)))
    return [each for each in found if each.then != each.now]
