"""A stored job as a run."""

import dataclasses
import json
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
from assay.workspace.runs.confinement import Confined
from assay.workspace.runs.orders import Bounds, JobOrder, Order, Outcome, Reporter, page_of, snapshot
from assay.workspace.tables.locations import locations_of, refuse_passwords
from assay.workspace.tables.model import TableRef

_STAGES = {"profile": 1, "check": 2, "keys": 2}
"""How many stages of progress a step reports, besides reading."""


def validate_job(order: JobOrder, bounds: Bounds | None) -> None:
    """Refuses at submission what needs no source. The run checks its paths again, since links may change meanwhile."""
    document, given = document_of(order), json.dumps([order.options, order.overrides]).encode()
    refuse_passwords(dataclasses.replace(document, content=given), order.options)
    job = define(document, order.options)
    if bounds is None:
        return
    host = Confined(bounds, order.folder, order.files)
    for step in job.steps:
        for key, text in locations_of(step).items():
            try:
                is_of_a_group = key == "source" and text.partition("/")[0] in bounds.copies  # it may publish later
                if key in ("source", "to") and not is_of_a_group:
                    host.source(text)
            except AssayError as error:
                raise type(error)(job.document.error(step.line, error, step.name)) from None


def run_job(work: JobOrder, order: Order, host: Host, reporter: Reporter) -> Outcome:
    job = define(document_of(work), work.options)
    stages = sum(1 if isinstance(step, Reader) else _STAGES.get(step.use, 0) for step in job.steps)
    reporter.meter.expect(1, stages)
    with read_context(order.reading(reporter)) as context:
        run = Run(job.document, host, context, values=True, show_sensitive=False)
        plan(job, run)

        def logged(done: int, action: Callable[[], StepResult]) -> Callable[[], StepResult]:
            def act() -> StepResult:
                result = action()
                reporter.log(f"{result.step}: {result.summary}")
                reporter.meter.at_least(done / len(run.actions))
                return result

            return act

        run.actions[:] = [logged(done, action) for done, action in enumerate(run.actions, 1)]
        try:
            result = RunResult(**vars(carry_out(job, run)))
        except AssayError as stopped:
            return Outcome("failed", str(stopped), dataclasses.asdict(_so_far(run.tally)))
    plain = result.to_dict()
    failed = ", ".join(repr(each.step) for each in result.results if not each.passed)
    error = f"The verdict of {failed} is negative, so no data was written." if failed else None
    snapshots = list(_snapshots(job, plain["results"], order.bounds, host))
    return Outcome(result.status, error, dataclasses.asdict(result.records), plain, page_of(result), snapshots)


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
