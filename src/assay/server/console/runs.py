"""Runs: their list, and each one's progress, log and results."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from assay.report import check_words, ingest_words, outcomes, run_words
from assay.server.console.rendering import url
from assay.server.console.visit import Section, Visitor, one_page
from assay.server.operations import REPORT_POLICY
from assay.workspace.declarations import LARGEST_PAGE
from assay.workspace.model import ConflictError
from assay.workspace.runs.model import RunStatus
from assay.workspace.runs.stored_results import restored_analysis
from assay.workspace.service import Service
from assay.workspace.tables.model import TablePart, TableRef
from assay.workspace.tables.names import full_name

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
    result, tables = result_of(workspace, id), workspace.run_tables(id)[:_TABLES]
    judged = _judged(result, tables) if result and run.kind in ("check", "rules") else {}
    return visit.page(
        "run_page.html",
        run=run,
        log=log,
        later=log[-1].id if len(log) == LARGEST_PAGE else None,
        result=result,
        tables=tables,
        judged=judged,
        outcomes=outcomes,
        check_words=check_words,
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


def _judged(result: dict[str, Any], tables: list[TablePart]) -> dict[TablePart, list[outcomes.Judgement]]:
    """Lists all that a check has tested of each of these tables."""
    by_name = {full_name(TableRef(each.source, each.table), each.part): each for each in tables}
    check = restored_analysis(
        "check", {**result, "tables": [each for each in result["tables"] if each["name"] in by_name]}
    )
    return {by_name[table.name]: outcomes.gravest_first(outcomes.outcomes(check, table)) for table in check.tables}


def result_of(workspace: Service, id: int) -> dict[str, Any] | None:
    try:
        return workspace.run_result(id)
    except ConflictError:
        return None
