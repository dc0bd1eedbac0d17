"""Puts a job's steps together, which validates all of it, and then carries it out."""

import contextlib
import dataclasses

from assay import reach
from assay.documents import MistakeError
from assay.errors import AssayError, unknown_name
from assay.files import check_not_input
from assay.jobs.definition import Job
from assay.jobs.flow import Flow
from assay.jobs.step import MAIN, Outlets
from assay.jobs.wiring import Run, Wiring
from assay.jobs.wording import in_job_words
from assay.report.run_model import JobRun
from assay.results import now
from assay.runs import Records, Status, StepResult


class _NegativeVerdictError(Exception):
    """Unwinds the outputs as any failure does."""


def plan(job: Job, run: Run) -> None:
    """Sources are opened for their columns. No row moves, and nothing is written."""
    built: dict[str, Outlets] = {}
    wirings = []

    def find(name: str) -> Flow:
        flows = {f"{step}.{outlet}" if outlet else step: flow for step in built for outlet, flow in built[step].items()}
        if name in flows:
            return flows[name]
        if any(step.name == name for step in job.steps):
            raise AssayError(f"It reads {name!r}, which does not come before it. Move that step up.")
        raise unknown_name("step or outlet", name, flows)

    previous = None
    for step, lines in zip(job.steps, job.lines, strict=True):
        wirings.append(wiring := Wiring(run, step.name, step.line, previous, find))
        with wiring.blaming():
            try:
                built[step.name] = step.build(wiring if step.from_ is None else wiring.with_input(find(step.from_)))
            except MistakeError as mistake:
                with wiring.blaming(lines.get(mistake.key)):
                    raise AssayError(mistake) from None
        previous = built[step.name][MAIN]
    for wiring in reversed(wirings):
        if not any(flow.readers for flow in built[wiring.step].values()):
            with wiring.blaming():
                raise AssayError("No step writes or analyses its rows. Add one, or remove this step.")
    databases = [database.place for database in run.databases]
    for path in run.outputs:
        check_not_input(path, [*run.inputs, job.document.path])
        if path.resolve() in databases:
            raise AssayError(f"{path} is also a database that the job writes to. Give the file another name.")
    run.tally.prepare()


def carry_out(job: Job, run: Run) -> JobRun:
    """No data is published unless every step ends well and every check passes."""
    results: list[StepResult] = []
    with run.reports:
        with contextlib.suppress(_NegativeVerdictError), run.files:
            with run.sources:
                results += (action() for action in run.actions)
            for check in run.last_checks if results else ():
                check()
            if not all(result.passed for result in results):
                raise _NegativeVerdictError
            if results and run.databases:
                from assay.sources.databases.destinations import publish

                # Every source has been read, so the job cannot wait for its own locks. Files follow: a commit may fail.
                publish(run.databases, run.context.engine)
            reach.supervisor.before_publishing()
        reach.supervisor.before_publishing()
    status: Status = "succeeded" if all(result.passed for result in results) else "failed"
    described = [describe() for describe in run.tally.sources.values()] if results else []
    sources = [dataclasses.replace(each, notes=list(map(in_job_words, each.notes))) for each in described]
    records = run.tally.records() if results else Records(0, 0, 0)
    return JobRun(run.context.engine.name, now(), job.name, status, records, results, sources)
