"""Jobs: their flow, their editor, previews, runs and schedules."""

from functools import partial
from typing import Any

from fastapi import APIRouter, Response

from assay.server.console import flow, schedules
from assay.server.console.rendering import url
from assay.server.console.visit import Section, Visit, Visitor, one_page, unless_removed

router = APIRouter()
SECTION = Section("Jobs", "/jobs", [router])
_RUNS = 5
_OPTION = "option:"
"""Starts the name of each option's field."""
_FIRST_DRAFT = """\
name: My job
options: {out: clean}
steps:
  - {name: Input, use: read, source: SOURCE/FILE.csv}
  - {name: Mend, use: fix}
  - {name: Output, use: write, to: 'SOURCE/${out}.csv'}
"""


@router.get("/jobs")
def jobs_page(visit: Visitor, after: str = "") -> Response:
    jobs, later = one_page(partial(visit.workspace.list_jobs, after), "name")
    stored = schedules.by_subject(visit)
    rows = [(job, stored.get(f"job:{job.name}"), visit.workspace.list_runs(name=job.name, limit=1)) for job in jobs]
    return visit.page("jobs.html", rows=rows, after=after, later=later)


@router.get("/new-job")
def new_job_page(visit: Visitor) -> Response:
    visit.require("operator", "add a job")
    return _editor(visit, None, _FIRST_DRAFT)


@router.get("/job-steps")
def steps_page(visit: Visitor) -> Response:
    from assay.jobs import manual

    return visit.page("job_steps.html", entries=manual.entries())


@router.get("/jobs/{name}/edit")
def edit_page(visit: Visitor, name: str) -> Response:
    return _editor(visit, name, visit.workspace.get_job(name).text)


@router.post("/new-job")
@router.post("/jobs/{name}/edit")
def edit_job(visit: Visitor, name: str | None = None) -> Response:
    """Each of the editor's buttons sends its own `do`. While someone types, the page sends none."""
    workspace = visit.workspace
    text = visit.typed("text")
    action = visit.typed("do")
    step = visit.typed("step") if action == "preview" else None
    view = None
    stored = unless_removed(workspace.get_job, name)
    name = stored.name if stored else None
    with visit.attempt("job"):
        if action == "save":
            visit.refuse_stale(stored and stored.text, "This job")
            job = workspace.save_job(text, name)
            return visit.go(
                url("/jobs/{}", job.name),
                "Saved." if name in (None, job.name) else f"Saved as a new job. {name} is as it was.",
            )
        if action:
            view = visit.awaited(lambda: workspace.preview_job(text, step, _options(visit), name))
    return _editor(visit, name, text, view=view, step=step)


@router.get("/jobs/{name}")
def job_page(visit: Visitor, name: str, step: str | None = None) -> Response:
    job = visit.workspace.get_job(name)
    view = None
    if step is not None:
        with visit.attempt("preview"):
            view = visit.awaited(lambda: visit.workspace.preview_job(job.text, step, None, name))
    runs = visit.workspace.list_runs(name=name, limit=_RUNS)
    drawn = _drawn(visit, name, job.text)
    return visit.page(
        "job.html",
        job=job,
        runs=runs,
        view=view,
        step=step,
        schedule=schedules.by_subject(visit).get(f"job:{name}"),
        **drawn,
    )


@router.post("/jobs/{name}/run")
def run_job(visit: Visitor, name: str) -> Response:
    with visit.attempt("run"):
        run = visit.workspace.submit_job(name, _options(visit), notify=schedules.typed_addresses(visit))
        return visit.go(url("/runs/{}", run.id))
    return job_page(visit, name)


@router.post("/jobs/{name}/remove")
def remove_job(visit: Visitor, name: str) -> Response:
    visit.workspace.remove_job(name)
    return visit.go("/jobs", f"Removed {name}. Its runs stay.")


@router.get("/jobs/{name}/schedule")
@router.post("/jobs/{name}/schedule")
def edit_schedule(visit: Visitor, name: str) -> Response:
    job = visit.workspace.get_job(name)
    done = schedules.submitted(visit, name, f"job:{name}", url("/jobs/{}/schedule", name))
    return done or visit.page("job_schedule.html", job=job, **schedules.form_context(visit, f"job:{name}"))


def _editor(visit: Visit, name: str | None, text: str, **shown: object) -> Response:
    job = visit.workspace.get_job(name) if name else None
    return visit.page(
        "job_edit.html", job=job, text=text, **{"view": None, "step": None, **shown}, **_drawn(visit, name, text)
    )


def _drawn(visit: Visit, name: str | None, text: str) -> dict[str, Any]:
    with visit.attempt("job"):
        outline = visit.workspace.outline_job(text, name)
        return {"outline": outline, "picture": flow.draw(outline.steps), "flow": flow}
    return {"outline": None}


def _options(visit: Visit) -> dict[str, str]:
    """An empty field leaves the option at its default."""
    return {
        key.removeprefix(_OPTION): text for key in visit.form if key.startswith(_OPTION) and (text := visit.typed(key))
    }
