"""Connects a job's steps, which validates the whole job, and then runs it."""

import contextlib
import dataclasses

from assay import reach
from assay.api.result import errors_in_junit
from assay.documents import MistakeError
from assay.errors import AssayError, unknown_name
from assay.files import check_not_input
from assay.jobs.definition import Job
from assay.jobs.flow import Flow
from assay.jobs.step import MAIN, Outlets
from assay.jobs.wiring import JobContext, Wiring
from assay.report.run_model import JobRun
from assay.results import now
from assay.runs import Records, Status
from assay.sources.flags import reword


class _NegativeVerdictError(Exception):
    """Is raised when a check fails, so that the unfinished outputs are discarded as after any error."""


def reporting_errors(job: Job, run: JobContext) -> contextlib.AbstractContextManager[None]:
    """If an error stops the job within the block, the JUnit file of each check or diff step tells of it."""
    reports = []
    for step in job.steps:
        if step.use in ("check", "diff") and (report := getattr(step, "to", None)):
            with contextlib.suppress(AssayError):  # The step itself refuses that path, and gives its line.
                reports.append(run.host.path(report))
    return errors_in_junit(reports, run.inputs)


def plan(job: Job, run: JobContext) -> None:
    """Builds every step, and leaves the work in `run.actions`. Sources are opened only to learn their columns."""
    run.options = job.options
    built: dict[str, Outlets] = {}
    flows: dict[str, Flow] = {}
    wirings = []

    def find(name: str) -> Flow:
        if name in flows:
            return flows[name]
        if any(step.name == name for step in job.steps):
            raise AssayError(f"It reads {name!r}, which does not come before it. Move that step up.")
        raise unknown_name("step or outlet", name, flows)

    previous = None
    for step, lines in zip(job.steps, job.lines, strict=True):
        wiring = Wiring(run, step.name, step.line, previous, find)
        wirings.append(wiring)
        with wiring.blaming():
            try:
                outlets = step.build(wiring if step.from_ is None else wiring.with_input(find(step.from_)))
            except MistakeError as mistake:
                with wiring.blaming(lines.get(mistake.key)):
                    raise AssayError(mistake) from None
        built[step.name] = outlets
        flows |= {f"{step.name}.{outlet}" if outlet else step.name: flow for outlet, flow in outlets.items()}
        previous = outlets[MAIN]
    for wiring in reversed(wirings):
        if not any(flow.readers for flow in built[wiring.step].values()):
            with wiring.blaming():
                raise AssayError("No step writes or analyses its rows. Add one, or remove this step.")
    _check_outputs(run)
    run.tally.prepare()


def _check_outputs(run: JobContext) -> None:
    databases = [database.connector.place for database in run.databases]
    for path in run.outputs:
        check_not_input(path, [*run.inputs, run.document.path])
        if path.resolve() in databases:
            raise AssayError(f"{path} is also a database that the job writes to. Give the file another name.")


def carry_out(job: Job, run: JobContext) -> JobRun:
    """Runs a planned job. No data is published unless every step ends well and every check passes."""
    if not run.actions:  # This is a dry run.
        run.sources.close()
        return JobRun(run.context.engine.name, now(), job.name, "succeeded", Records(0, 0, 0), [], [])
    with run.reports:
        with contextlib.suppress(_NegativeVerdictError), run.files:
            with run.sources:
                results = [action() for action in run.actions]
            for check in run.last_checks:
                check()
            if not all(result.passed for result in results):
                raise _NegativeVerdictError
            if run.databases:
                from assay.sources.databases.destinations import publish

                # Every source has been read, so the job cannot wait for its own locks. Files follow: a commit may fail.
                publish(run.databases, run.context.engine)
            reach.supervisor.before_publishing()
        reach.supervisor.before_publishing()
    status: Status = "succeeded" if all(result.passed for result in results) else "failed"
    described = [describe() for describe in run.tally.sources.values()]
    sources = [dataclasses.replace(each, notes=[reword(note, run.word) for note in each.notes]) for each in described]
    return JobRun(run.context.engine.name, now(), job.name, status, run.tally.records(), results, sources)
