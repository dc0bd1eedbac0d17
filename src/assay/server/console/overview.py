"""The first page: how the tables stand, what has run, and what will."""

import math

from fastapi import APIRouter, Response

from assay.server.console.visit import Section, Visitor, everything
from assay.workspace.runs.model import Schedule

router = APIRouter()
SECTION = Section("Overview", "/", [router])
_TABLES, _RUNS, _SCHEDULES = 10, 6, 6


@router.get("/")
def overview(visit: Visitor) -> Response:
    workspace = visit.workspace
    schedules = everything(workspace.list_schedules, "job")
    return visit.page(
        "overview.html",
        standings=workspace.table_standings(size=_TABLES),
        recent=workspace.list_runs(limit=_RUNS),
        failed=workspace.list_runs("failed", limit=_RUNS // 2),
        schedules=sorted(schedules, key=_urgency)[:_SCHEDULES],
        scheduled=len(schedules),
    )


def _urgency(schedule: Schedule) -> float:
    """Those that have stopped come first, and those that wait for another's run last."""
    if schedule.next:
        return schedule.next.timestamp()
    return 0 if schedule.stopped else math.inf
