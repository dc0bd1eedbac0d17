"""The rows behind a value, a pattern, a finding or a rule: a page at a time, or as a file."""

import re
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Response

from assay.report import check_words
from assay.server.console.place import AtTable, Place
from assay.workspace.model import NotFoundError
from assay.workspace.runs import view_limits
from assay.workspace.runs.model import ViewAnswer
from assay.workspace.tables.model import Pick

router = APIRouter()
Position = Annotated[int, Query(ge=0)]


@dataclass(frozen=True)
class _Picked:
    id: int
    pick: Pick = "all"
    column: Position = 0
    entry: Position = 0


Picked = Annotated[_Picked, Depends()]


@router.get("/table/rows")
def rows_page(place: AtTable, picked: Picked, start: Position = 0) -> Response:
    seen = _seen(place, picked)
    view = None
    start -= start % view_limits.PAGE_ROWS
    first = start - start % view_limits.window_rows(len(seen["columns"]))
    with place.visit.attempt("rows"):
        view = place.visit.awaited(lambda: place.visit.workspace.view_rows(**vars(picked), start=first))
    return _page(place, picked, seen, view, start=start, skipped=start - first)


@router.get("/table/download")
def download(place: AtTable, picked: Picked) -> Response:
    seen = _seen(place, picked)
    view = None
    with place.visit.attempt("rows"):
        view = place.visit.awaited(lambda: place.visit.workspace.view_rows(**vars(picked), as_csv=True))
    if not (view and view.result):
        return _page(place, picked, seen, view, start=0, skipped=0)
    name = re.sub(r"[^\w.-]+", "-", place.part or place.table.rpartition("/")[2].removesuffix(".csv")).strip("-")
    extent = "rows" if view.result["written"] == view.result["count"] else f"first-{view.result['written']}-rows"
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(f'{name}-{extent}.csv')}"}
    return Response(view.result["csv"].encode(), headers=headers, media_type="text/csv")


def _seen(place: Place, picked: _Picked) -> dict[str, Any]:
    """Returns the profile or check that was clicked. It must be of the table that the page names."""
    place.visit.require("operator", "read a table's rows")
    found = place.visit.workspace.table_history(place.source, place.table, picked.id + 1, 1)
    if [(each.id, each.part) for each in found] != [(picked.id, place.part)]:
        raise NotFoundError(f"This table's history has no entry {picked.id}.")
    return place.visit.workspace.snapshot_result(picked.id)


def _page(place: Place, picked: _Picked, seen: dict[str, Any], view: ViewAnswer | None, **paging: int) -> Response:
    try:
        subject = _subject(picked, seen)
    except LookupError:  # the view has said so
        subject = {"words": "Rows"}
    return place.page("table_rows.html", picked=vars(picked), subject=subject, view=view, limits=view_limits, **paging)


def _subject(picked: _Picked, seen: dict[str, Any]) -> dict[str, Any]:
    """Returns what the page's heading says of the rows."""
    if picked.pick == "all":
        return {"words": "All rows"}
    if picked.pick == "rules":
        rule = seen["rules"][picked.entry]
        return {"words": f"Rows that break “{rule['name']}”", "notes": [f"Expected: {rule['description']}."]}
    if picked.pick == "findings":
        finding = seen["findings"][picked.entry]
        where = f" in {finding['column']}" if finding["column"] else ""
        return {"words": check_words.kind_label(finding["kind"]) + where}
    column = seen["columns"][picked.column]
    if picked.pick == "missing":
        return {"words": f"Rows where {column['name']} is missing"}
    entry = column[picked.pick][picked.entry]
    if picked.pick == "patterns":
        return {"words": f"Rows where {column['name']} has the pattern", "value": entry["pattern"]}
    return {"words": f"Rows where {column['name']} is", "value": entry["value"]}
