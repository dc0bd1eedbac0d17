"""Ingestion: table groups, their editor, runs, switches and logs."""

import contextlib
from functools import partial

from fastapi import APIRouter, Response

from assay.errors import AssayError
from assay.report import ingest_words
from assay.server.console import group_schedules
from assay.server.console.rendering import url
from assay.server.console.runs import result_of
from assay.server.console.visit import Section, Visit, Visitor, everything, one_page, unless_removed
from assay.workspace.groups.model import steps_of

router = APIRouter()
SECTION = Section("Ingestion", "/groups", [router, group_schedules.router])
_RUNS = 5
_STEPS = {
    "ingest": "Capture, merge and switch",
    "cdc": "Capture changes (cdc)",
    "merge": "Merge the waiting changes",
    "switch": "Switch: publish what is merged",
    "recrawl-metadata": "Recrawl the columns",
    "recrawl-data": "Recrawl the data: load it anew",
    "expire": "Expire old rows",
    "export": "Export",
}
_FIRST_DRAFT = """\
name: My group
source: SOURCE
tables:
  - {name: orders, mode: watermark, key: id, watermark: updated_at, deletes: true}
  - countries
"""


@router.get("/groups")
def groups_page(visit: Visitor, after: str = "") -> Response:
    groups, later = one_page(partial(visit.workspace.list_groups, after), "name")
    return visit.page("groups.html", groups=groups, after=after, later=later)


@router.get("/suggest-group")
def suggestion_page(visit: Visitor, run: int | None = None) -> Response:
    """With `run`, it waits for that suggestion, and then leads to the editor."""
    visit.require("operator", "add a table group")
    looking = None if run is None else visit.workspace.get_run(run)
    if looking and looking.status == "succeeded":
        return visit.go(url("/new-group", run=run))
    return visit.page("group_suggest.html", sources=everything(visit.workspace.list_sources), run=looking)


@router.post("/suggest-group")
def suggest_group(visit: Visitor) -> Response:
    with visit.attempt("suggest"):
        patterns = [each.strip() for each in visit.typed("tables").split(",") if each.strip()]
        run = visit.workspace.suggest_group(visit.typed("source"), visit.typed("name").strip(), patterns)
        return visit.go(url("/suggest-group", run=run.id))
    return suggestion_page(visit)


@router.get("/new-group")
def new_group_page(visit: Visitor, run: int | None = None) -> Response:
    visit.require("operator", "add a table group")
    suggestion = result_of(visit.workspace, run) if run else None
    return _editor(visit, None, (suggestion or {}).get("text", _FIRST_DRAFT))


@router.get("/groups/{name}/edit")
def edit_page(visit: Visitor, name: str) -> Response:
    return _editor(visit, name, visit.workspace.get_group(name).text)


@router.post("/new-group")
@router.post("/groups/{name}/edit")
def edit_group(visit: Visitor, name: str | None = None) -> Response:
    """While someone types, the page sends no `do`."""
    text = visit.typed("text")
    stored = unless_removed(visit.workspace.get_group, name)
    name = stored.name if stored else None
    with visit.attempt("group"):
        if visit.typed("do") == "save":
            visit.refuse_stale(stored and stored.text, "This group")
            group = visit.workspace.save_group(text, name)
            news = "Saved." if name in (None, group.name) else f"Saved as a new group. {name} is as it was."
            return visit.go(url("/groups/{}", group.name), news)
        visit.workspace.check_group(text, name)
    return _editor(visit, name, text)


@router.get("/groups/{name}")
def group_page(visit: Visitor, name: str) -> Response:
    group = visit.workspace.get_group(name)
    status = None
    with visit.attempt("status"):
        status = visit.workspace.group_status(name)
    idle = group_schedules.idle_steps(group)
    return visit.page(
        "group.html",
        group=group,
        status=status,
        steps={step: label for step, label in _STEPS.items() if step not in idle},
        runs=visit.workspace.group_runs(name, limit=_RUNS),
        words=ingest_words,
    )


@router.post("/groups/{name}/run")
def run_group(visit: Visitor, name: str) -> Response:
    workspace = visit.workspace
    tables = [visit.typed("table")] if visit.typed("table") else []
    with visit.attempt("run"):
        if visit.typed("do") == "verify":
            run = workspace.verify_group(name, tables)
        else:
            run = workspace.run_group(name, steps_of(visit.typed("step")), tables)
        return visit.go(url("/runs/{}", run.id))
    return group_page(visit, name)


@router.get("/groups/{name}/switches")
def switches_page(visit: Visitor, name: str) -> Response:
    group = visit.workspace.get_group(name)
    switches = []
    with visit.attempt("switches"):
        switches = visit.workspace.group_switches(name)
    return visit.page("group_switches.html", group=group, switches=switches)


@router.post("/groups/{name}/switches/{number}")
def roll_back(visit: Visitor, name: str, number: int) -> Response:
    with visit.attempt("switches"):
        return visit.go(url("/runs/{}", visit.workspace.roll_back_group(name, number).id))
    return switches_page(visit, name)


@router.get("/groups/{name}/logs")
def logs_page(visit: Visitor, name: str, before: int | None = None) -> Response:
    runs, older = one_page(partial(visit.workspace.group_runs, name, before), "id")
    return visit.page("group_logs.html", group=visit.workspace.get_group(name), runs=runs, before=before, older=older)


@router.post("/groups/{name}/logs/{id}/cancel")
def cancel(visit: Visitor, name: str, id: int) -> Response:
    with visit.attempt("cancel"):
        visit.workspace.cancel_run(id)
        return visit.go(url("/groups/{}/logs", name), f"Cancelled run {id}.")
    return logs_page(visit, name)


@router.post("/groups/{name}/remove")
def remove_group(visit: Visitor, name: str) -> Response:
    with visit.attempt("remove"):
        removed = visit.workspace.remove_group(name)
        return visit.go("/groups", f"Removed {name}. Its data stays in {removed.target}.")
    return visit.page("group_frame.html", group=visit.workspace.get_group(name))


def _editor(visit: Visit, name: str | None, text: str) -> Response:
    from assay.workspace.groups.definition import parsed

    group = visit.workspace.get_group(name) if name else None
    outline = None
    with contextlib.suppress(AssayError):  # checking or saving it says why
        outline = parsed(text, "group.yaml")[1]
    return visit.page("group_edit.html", group=group, text=text, outline=outline)
