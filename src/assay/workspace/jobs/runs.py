"""A stored job, in its run's process."""

from collections.abc import Callable, Iterator

from assay.api.context import read_context
from assay.errors import AssayError
from assay.jobs.api import RunResult
from assay.jobs.definition import Job, define
from assay.jobs.planner import carry_out, plan, reporting_errors
from assay.jobs.records import Tally
from assay.jobs.step import Sink, Step
from assay.jobs.steps.analyse.check import CheckStep
from assay.jobs.steps.io.read import FlowSource, ReadStep
from assay.jobs.wiring import JobContext
from assay.profiling.model import Profile
from assay.quality.model import OWN_RULES, Check
from assay.runs import Records, StepResult
from assay.workspace.jobs.documents import document_of
from assay.workspace.jobs.kinds import JobRequest
from assay.workspace.runs.orders import RunContext, RunOutcome
from assay.workspace.tables.entries import HistoryEntry, RulesOrigin, check_entry, own_origin, profile_entry
from assay.workspace.tables.model import TablePart
from assay.workspace.tables.run_warnings import warnings_of

_STAGES = {"profile": 1, "check": 2, "keys": 2}
"""How many stages of progress a step reports, besides reading."""
_PLAIN_OPTIONS = {*Step.model_fields, "source", "table", "max_malformed"}
"""With only these, a read step reads all of its table just as a project's run would."""


def run_job(work: JobRequest, given: RunContext) -> RunOutcome:
    job = define(document_of(work), work.options)
    stages = sum(1 if isinstance(step, FlowSource) else _STAGES.get(step.use, 0) for step in job.steps)
    given.meter.expect(1, stages)
    with read_context(given.reading) as context:
        run = JobContext(job.document, given.host, context, values=True, show_sensitive=False)
        with reporting_errors(job, run):
            plan(job, run)
        count = len(run.actions)
        run.actions[:] = [_logged(action, given, done / count) for done, action in enumerate(run.actions, 1)]
        try:
            with reporting_errors(job, run):
                result = RunResult(**vars(carry_out(job, run)))
        except AssayError as stopped:
            return RunOutcome("failed", str(stopped), _records_so_far(run.tally))
    failed = ", ".join(repr(each.step) for each in result.results if not each.passed)
    has_verdict = bool(failed) or any(each.use == "check" for each in result.results)
    checks = [each.report for each in result.results if isinstance(each.report, Check)]
    return RunOutcome(
        status=result.status,
        error=f"The verdict of {failed} is negative, so no data was written." if failed else None,
        records=result.records,
        result=result.to_dict(),
        passed=not failed if has_verdict else None,
        snapshots=list(_history_entries(work.job, job, run.tally, result.results)),
        warnings=warnings_of([table for check in checks for table in check.tables]),
    )


def _logged(action: Callable[[], StepResult], given: RunContext, share_done: float) -> Callable[[], StepResult]:
    def act() -> StepResult:
        result = action()
        given.log(f"{result.step}: {result.summary}")
        given.meter.at_least(share_done)
        return result

    return act


def _records_so_far(tally: Tally) -> Records:
    """Counts for a run that has stopped. To compare several steps' verdicts would read on, so the strictest counts."""
    read = Tally(tally.sources).records()
    failed = max((step.count() for step in tally.rejections), default=0)
    return Records(max(read.succeeded - failed, 0), failed, read.malformed)


def _history_entries(name: str, job: Job, tally: Tally, results: list[StepResult]) -> Iterator[HistoryEntry]:
    """Yields the profiles and checks of whole registered tables. Any other rows say nothing of how a table stands."""
    read = [flow.origin.loaded for flow in tally.sources]
    registered = {(each.location, each.name): each.log.registered for each in read}
    steps = _steps_on_whole_tables(job)
    for result in results:
        step, report = steps.get(result.step), result.report
        if step is None or not isinstance(report, Profile | Check):
            continue
        table = registered.get((report.tables[0].source, report.tables[0].name))
        if table is None:
            continue
        place = TablePart(table.source, table.table, table.part)
        if isinstance(report, Profile):
            yield profile_entry(place, report.tables[0])
        elif isinstance(step, CheckStep):
            origins: dict[str | None, RulesOrigin] = {OWN_RULES: own_origin(table)}
            if step.rules:
                origins[None] = RulesOrigin(job=name, file=step.rules)
            yield check_entry(place, report.tables[0], origins)


def _steps_on_whole_tables(job: Job) -> dict[str, Step]:
    """Returns the steps that get all rows and columns of a table, before any step has changed them."""
    passing_on: set[str | None] = set()
    steps: dict[str, Step] = {}
    previous = None
    for step in job.steps:
        if isinstance(step, ReadStep) and _is_plain(step):
            passing_on.add(step.name)
        elif isinstance(step, Sink) and (step.from_ or previous) in passing_on:
            passing_on.add(step.name)
            if not step.when and not getattr(step, "columns", None):
                steps[step.name] = step
        previous = step.name
    return steps


def _is_plain(read: ReadStep) -> bool:
    options = ReadStep.model_fields.items()
    return all(getattr(read, key) == field.default for key, field in options if key not in _PLAIN_OPTIONS)
