"""Runs: their list, and each one's progress, log and results."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from assay.report import ingest_words, run_words
from assay.server.console.rendering import url
from assay.server.console.visit import Section, Visitor, one_page
from assay.server.operations import REPORT_POLICY
from assay.workspace.declarations import LARGEST_PAGE
from assay.workspace.model import ConflictError
from assay.workspace.runs.model import RunStatus
from assay.workspace.service import Service

router = APIRouter()
SECTION = Section("Runs", "/runs", [router])
_TABLES = 100


@router.get("/runs")
def runs_page(
    visit: Visitor,
    status: RunStatus | None = None,
    name: str | None = None,
    before: int | None = None,
    passed: bool | None = None,
) -> Response:
    runs, older = one_page(partial(visit.workspace.list_runs, status, name, before, passed=passed), "id")
    return visit.page("runs.html", runs=runs, older=older, before=before, status=status, passed=passed, name=name)


@router.get("/runs/{id}")
def run_page(visit: Visitor, id: int, after: int = 0) -> Response:
    workspace = visit.workspace
    run = workspace.get_run(id)
    log = workspace.run_log(id, after)
    return visit.page(
        "run_page.html",
        run=run,
        log=log,
        later=log[-1].id if len(log) == LARGEST_PAGE else None,
        result=result_of(workspace, id),
        tables=workspace.run_tables(id)[:_TABLES],
        words=run_words,
        ingest_words=ingest_words,
    )


@router.get("/runs/{id}/report")
def report_page(visit: Visitor, id: int) -> Response:
    return HTMLResponse(visit.workspace.run_report(id), headers={"Content-Security-Policy": REPORT_POLICY})


@router.post("/runs/{id}/cancel")
def cancel(visit: Visitor, id: int) -> Response:
    with visit.attempt("run"):
        visit.workspace.cancel_run(id)
        return visit.go(url("/runs/{}", id))
    return run_page(visit, id)


@router.post("/runs/{id}/again")
def run_again(visit: Visitor, id: int) -> Response:
    with visit.attempt("run"):
        return visit.go(url("/runs/{}", visit.workspace.repeat_run(id).id))
    return run_page(visit, id)


def result_of(workspace: Service, id: int) -> dict[str, Any] | None:
    try:
        return workspace.run_result(id)
    except ConflictError:
        return None
