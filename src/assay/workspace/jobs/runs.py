"""A stored job as a run."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from assay.api.reading import read_context
from assay.errors import AssayError
from assay.jobs.api import RunResult
from assay.jobs.definition import Job, define
from assay.jobs.host import Host, is_url
from assay.jobs.planner import carry_out, plan
from assay.jobs.records import Tally
from assay.jobs.step import Sink, Step
from assay.jobs.steps.io.read import Reader, ReadStep
from assay.jobs.wiring import Run
from assay.runs import Records, StepResult
from assay.workspace.jobs.documents import document_of
from assay.workspace.jobs.kinds import JobRequest
from assay.workspace.places.bounds import Bounds
from assay.workspace.runs.orders import Outcome, RunContext
from assay.workspace.tables.kinds import snapshot
from assay.workspace.tables.model import TableRef

_STAGES = {"profile": 1, "check": 2, "keys": 2}
"""How many stages of progress a step reports, besides reading."""


def run_job(work: JobRequest, given: RunContext) -> Outcome:
    job = define(document_of(work), work.options)
    stages = sum(1 if isinstance(step, Reader) else _STAGES.get(step.use, 0) for step in job.steps)
    given.meter.expect(1, stages)
    with read_context(given.reading) as context:
        run = Run(job.document, given.host, context, values=True, show_sensitive=False)
        plan(job, run)

        def logged(done: int, action: Callable[[], StepResult]) -> Callable[[], StepResult]:
            def act() -> StepResult:
                result = action()
                given.log(f"{result.step}: {result.summary}")
                given.meter.at_least(done / len(run.actions))
                return result

            return act

        run.actions[:] = [logged(done, action) for done, action in enumerate(run.actions, 1)]
        try:
            result = RunResult(**vars(carry_out(job, run)))
        except AssayError as stopped:
            return Outcome("failed", str(stopped), _so_far(run.tally))
    plain = result.to_dict()
    failed = ", ".join(repr(each.step) for each in result.results if not each.passed)
    error = f"The verdict of {failed} is negative, so no data was written." if failed else None
    snapshots = list(_snapshots(job, plain["results"], given.bounds, given.host))
    has_verdict = bool(failed) or any(each.use == "check" for each in result.results)
    return Outcome(result.status, error, result.records, plain, not failed if has_verdict else None, snapshots)


def _so_far(tally: Tally) -> Records:
    """Of a run that has stopped. To compare several steps' verdicts would read on, so the strictest counts."""
    read = Tally(tally.sources).records()
    failed = max((step.count() for step in tally.rejections), default=0)
    return Records(max(read.succeeded - failed, 0), failed, read.malformed)


def _snapshots(job: Job, results: list[dict[str, Any]], bounds: Bounds, host: Host) -> Iterator[dict[str, Any]]:
    """Only what saw a registered table's own rows, before any step changed or filtered them, is part of its history."""
    reads: dict[str, Step | None] = {}
    previous = None
    for step in job.steps:
        before = reads.get(step.from_) if step.from_ else previous
        reads[step.name] = previous = step if isinstance(step, Reader) else before if isinstance(step, Sink) else None
    filtered = {step.name for step in job.steps if vars(step).get("when") or vars(step).get("columns")}
    for result in results:
        read = reads.get(result["step"])
        if result["use"] in ("profile", "check") and isinstance(read, ReadStep) and result["step"] not in filtered:
            part = result["report"]["tables"][0]
            if _is_plain(read, bounds) and (table := _table(read, part, bounds, host)):
                yield snapshot(table, result["use"], part)


def _is_plain(read: ReadStep, bounds: Bounds) -> bool:
    """Whether it reads all of its table, as a project's run would."""
    harmless = {*Step.model_fields, "source", "max_malformed", *(["table"] if read.source in bounds.databases else [])}
    return all(
        getattr(read, key) == field.default for key, field in ReadStep.model_fields.items() if key not in harmless
    )


def _table(read: ReadStep, part: dict[str, Any], bounds: Bounds, host: Host) -> TableRef | None:
    if read.source in bounds.databases:
        return TableRef(read.source, part["name"])
    if is_url(str(host.source(read.source))) or part["reading"]["format"] in ("sqlite", "duckdb"):
        return None
    file = Path(part["source"]).parent.resolve() / Path(part["source"]).name
    folders = ((name, Path(folder).resolve()) for name, folder in bounds.folders.items())
    inside = [TableRef(name, file.relative_to(root).as_posix()) for name, root in folders if file.is_relative_to(root)]
    return min(inside, key=lambda table: len(table.table), default=None)
