"""Schedules: the list of all of them, and the form that jobs, checks and repeated runs share."""

import functools
import zoneinfo
from datetime import datetime
from typing import Any

from fastapi import APIRouter, Response

from assay.server.console.rendering import url
from assay.server.console.visit import Section, Visit, Visitor, everything, one_page
from assay.workspace.runs.model import Schedule

router = APIRouter()
SECTION = Section("Schedules", "/schedules", [router])


@router.get("/schedules")
def schedules_page(visit: Visitor, after: str = "") -> Response:
    schedules, later = one_page(functools.partial(visit.workspace.list_schedules, after), "job")
    last_runs = {each.job: visit.workspace.list_runs(name=each.run_name, limit=1) for each in schedules}
    return visit.page("schedules.html", schedules=schedules, last_runs=last_runs, after=after, later=later)


@router.post("/schedules")
def pause_or_resume(visit: Visitor, after: str = "") -> Response:
    with visit.attempt("schedules"):
        is_pause = visit.typed("do") == "pause"
        change = visit.workspace.pause_schedule if is_pause else visit.workspace.resume_schedule
        names = ", ".join(each.job for each in change(visit.typed("name")))
        return visit.go(url("/schedules", after=after), f"{'Paused' if is_pause else 'Resumed'} {names}.")
    return schedules_page(visit, after)


@router.get("/schedules/new")
@router.post("/schedules/new")
def edit_schedule(
    visit: Visitor, source: str | None = None, project: str | None = None, run: int | None = None
) -> Response:
    """Edits the schedule of a source's check, a project's check or a run. Without any, the form asks which check."""
    visit.require("operator", "change a schedule")
    given = {"source": source, "project": project, "run": run}
    subject = next((f"{kind}:{name}" for kind, name in given.items() if name is not None), None)
    chosen = subject or visit.typed("subject")
    if done := submitted(visit, chosen, chosen, "/schedules"):
        return done
    shown = form_context(visit, subject)
    repeated = visit.workspace.get_run(run).name if run is not None and not shown["schedule"] else None
    choices = [] if subject else _unscheduled(visit)
    return visit.page("schedule_edit.html", subject=subject, choices=choices, repeated=repeated, **shown)


def _unscheduled(visit: Visit) -> list[str]:
    subjects = [f"source:{each.name}" for each in everything(visit.workspace.list_sources)]
    subjects += [f"project:{each.name}" for each in everything(visit.workspace.list_projects)]
    taken = by_subject(visit)
    return [each for each in subjects if each not in taken]


def submitted(visit: Visit, name: str, subject: str, back: str) -> Response | None:
    """Carries out the form's Save or Remove. Returns None if it was refused, or if someone is only typing."""
    if not (action := visit.typed("do")):
        return None
    with visit.attempt("schedule"):
        visit.refuse_stale(_settings(by_subject(visit).get(subject)), "This schedule")
        if action == "remove":
            visit.workspace.remove_schedule(subject)
            return visit.go(back, "Removed the schedule.")
        tables = visit.typed("tables").split(",") if subject.startswith("source:") else []
        visit.workspace.set_schedule(
            name,
            visit.typed("cron").strip(),
            typed_zone(visit),
            notify=typed_addresses(visit),
            follows=visit.typed("after").strip() or None,
            patterns=[each.strip() for each in tables if each.strip()],
        )
        return visit.go(back, "Saved the schedule.")
    return None


def form_context(visit: Visit, subject: str | None) -> dict[str, Any]:
    """Returns what `schedule_form.html` needs. Its firings are those of what was typed, or else of what is stored."""
    schedule = by_subject(visit).get(subject or "")
    cron, zone = visit.typed("cron").strip(), typed_zone(visit)
    if schedule and not visit.form and schedule.is_active:
        cron, zone = schedule.cron, schedule.timezone
    times = []
    if cron and not visit.errors:
        with visit.attempt("schedule"):
            times = upcoming(visit, cron, zone)
    return {"schedule": schedule, "settings": _settings(schedule), "firings": times, "zones": zones()}


def by_subject(visit: Visit) -> dict[str, Schedule]:
    return {each.subject: each for each in everything(visit.workspace.list_schedules, "job")}


def _settings(schedule: Schedule | None) -> tuple[object, ...] | None:
    """Returns what the form can change, to tell whether someone else has changed it meanwhile."""
    if schedule is None:
        return None
    return schedule.cron, schedule.after, schedule.timezone, schedule.notify, schedule.patterns


def upcoming(visit: Visit, cron: str, zone: str, count: int = 5) -> list[datetime]:
    """Returns a cron line's next firings, in its own time zone."""
    return [time.astimezone(zoneinfo.ZoneInfo(zone)) for time in visit.workspace.next_firings(cron, zone, count)]


def typed_zone(visit: Visit) -> str:
    return visit.typed("timezone").strip() or "UTC"


def typed_addresses(visit: Visit) -> list[str] | None:
    """Returns None where the form had no such field."""
    return visit.typed("notify").replace(",", " ").split() if "notify" in visit.form else None


@functools.cache
def zones() -> list[str]:
    return sorted(zoneinfo.available_timezones())
