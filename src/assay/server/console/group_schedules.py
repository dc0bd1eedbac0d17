"""A table group's schedules: none, one for cdc, merge and switch in turn, or one for each; and expiry and export."""

from datetime import datetime

from fastapi import APIRouter, Response

from assay.errors import AssayError
from assay.ingest.model import CYCLE
from assay.server.console import schedules
from assay.server.console.rendering import url
from assay.server.console.visit import Visit, Visitor
from assay.workspace.groups.model import SCHEDULED, WHOLE, TableGroup

router = APIRouter()
_CHORES = ("expire", "export")
_LABELS = {
    WHOLE: "Capture, merge and switch",
    "cdc": "Capture (cdc)",
    "merge": "Merge",
    "switch": "Switch",
    "expire": "Expiry",
    "export": "Export",
}
_FIRINGS = 3


@router.get("/groups/{name}/schedules")
def schedules_page(visit: Visitor, name: str) -> Response:
    group = visit.workspace.get_group(name)
    if visit.form:
        lines = _typed_lines(visit, group)
        zone = schedules.typed_zone(visit)
    else:
        lines = {step: each.cron for step, each in group.schedules.items() if each.is_active}
        zone = group.timezone
    times = {}
    with visit.attempt("schedule"):
        times = _upcoming(visit, lines, zone)
    return visit.page(
        "group_schedules.html",
        group=group,
        plan=visit.typed("plan") if visit.form else _plan(group),
        is_mixed=_is_mixed(group),
        labels=_LABELS,
        idle=idle_steps(group),
        firings=times,
        zones=schedules.zones(),
    )


@router.post("/groups/{name}/schedules")
def set_schedules(visit: Visitor, name: str) -> Response:
    """While someone types, the page sends no `do`."""
    if visit.typed("do") == "save":
        visit.require("operator", "change a schedule")
        with visit.attempt("schedule"):
            group = visit.workspace.get_group(name)
            visit.refuse_stale(group.text, "This group")
            lines = _typed_lines(visit, group)
            zone = schedules.typed_zone(visit)
            if visit.typed("plan") != "none" and lines.keys() <= set(_CHORES):
                raise AssayError("Write a cron line, or choose no schedule.")
            _upcoming(visit, lines, zone)
            visit.workspace.schedule_group(name, dict.fromkeys(SCHEDULED, "") | lines, zone)
            return visit.go(url("/groups/{}/schedules", name), "Saved the schedules.")
    return schedules_page(visit, name)


def idle_steps(group: TableGroup) -> list[str]:
    """Returns which of expiry and export none of the group's tables asks for."""
    from assay.workspace.groups.definition import parsed

    tables = parsed(group.text, "group.yaml")[1].tables
    return [step for step in _CHORES if not any(getattr(table, step) for table in tables)]


def _plan(group: TableGroup) -> str:
    if group.schedules.keys() & CYCLE:
        return "different"
    return "combined" if WHOLE in group.schedules else "none"


def _is_mixed(group: TableGroup) -> bool:
    """A file may have a line for the three in turn beside their own. The form then keeps showing it."""
    return _plan(group) == "different" and WHOLE in group.schedules


def _typed_lines(visit: Visit, group: TableGroup) -> dict[str, str]:
    """Returns the cron lines that were typed, by step, without those that the chosen plan hides."""
    plans: dict[str, list[str]] = {"combined": [WHOLE], "different": list(CYCLE)}
    if _is_mixed(group):
        plans["different"].append(WHOLE)
    shown = [*plans.get(visit.typed("plan"), []), *_CHORES]
    return {step: line for step in shown if (line := visit.typed(step).strip())}


def _upcoming(visit: Visit, lines: dict[str, str], zone: str) -> dict[str, list[datetime]]:
    schedules.upcoming(visit, "@daily", zone, 1)  # so that no line is blamed for the zone
    times = {}
    for step, cron in lines.items():
        try:
            times[step] = schedules.upcoming(visit, cron, zone, _FIRINGS)
        except AssayError as error:
            raise AssayError(f"{_LABELS[step]}: {error}") from None
    return times
