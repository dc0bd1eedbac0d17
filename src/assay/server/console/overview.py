"""The first page: how the tables stand, what has run, and what will."""

import math

from fastapi import APIRouter, Response

from assay.server.console.visit import Section, Visitor, everything
from assay.workspace.runs.model import Schedule

router = APIRouter()
SECTION = Section("Overview", "/", [router])
_TABLES = 10
_RUNS = 6
_FAILED_RUNS = 3
_SCHEDULES = 6


@router.get("/")
def overview(visit: Visitor) -> Response:
    workspace = visit.workspace
    schedules = everything(workspace.list_schedules, "job")
    failed = [
        *workspace.list_runs("failed", limit=_FAILED_RUNS),
        *workspace.list_runs(passed=False, limit=_FAILED_RUNS),
    ]
    return visit.page(
        "overview.html",
        standings=workspace.table_standings(size=_TABLES),
        recent=workspace.list_runs(limit=_RUNS),
        failed=sorted({run.id: run for run in failed}.values(), key=lambda run: -run.id),
        schedules=sorted(schedules, key=_urgency)[:_SCHEDULES],
        scheduled=len(schedules),
    )


def _urgency(schedule: Schedule) -> float:
    """Those that have stopped come first, and those that wait for another's run last."""
    if schedule.next:
        return schedule.next.timestamp()
    return 0 if schedule.stopped else math.inf
