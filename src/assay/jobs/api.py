"""`assay.run`."""

import contextlib
from collections.abc import Mapping
from typing import Any

from assay.api.context import read_context
from assay.api.documents import as_document
from assay.api.outputs import File, Files, as_paths
from assay.api.result import Report, check_reports
from assay.documents import Document
from assay.jobs.definition import define
from assay.jobs.host import LocalHost
from assay.jobs.planner import carry_out, plan, reporting_errors
from assay.jobs.wiring import JobContext
from assay.progress import Progress, silent
from assay.report.run_model import JobRun


class RunResult(JobRun, Report):
    """What `assay.run` did, with the result of each step."""

    COMMAND = "run"

    def __bool__(self) -> bool:
        """Tells whether the job succeeded, so that `assert assay.run(...)` fails when the job does."""
        return self.status == "succeeded"


def run(
    job: File | Mapping[str, Any] | list[Mapping[str, Any]] | Document,
    options: Mapping[str, object] | None = None,
    *,
    dry_run: bool = False,
    values: bool = True,
    show_sensitive: bool = False,
    memory: str | None = None,
    engine: str | None = None,
    spark_url: str | None = None,
    progress: Progress = silent,
    output: Files | None = None,
) -> RunResult:
    """Runs a job, with `options` in place of its defaults. A failed check gives the status `failed`.

    The job is a path, a dict in the form of a job file, or the list of its steps. The keywords are the options of
    `assay run`. A mistake in the job, or bad input, raises `AssayError`.
    """
    if isinstance(job, list):
        job = {"steps": job}
    document = job if isinstance(job, Document) else as_document(job, "job")
    defined = define(document, {name: str(value) for name, value in (options or {}).items()})
    with read_context({"memory": memory, "engine": engine, "spark_url": spark_url, "progress": progress}) as context:
        state = JobContext(document, LocalHost(document.path.parent), context, values, show_sensitive)
        reports = as_paths(output)
        check_reports(reports, RunResult.FORMATS, [document.path])
        state.outputs += reports
        with contextlib.nullcontext() if dry_run else reporting_errors(defined, state):
            plan(defined, state)
            if dry_run:
                state.actions.clear()
            result = RunResult(**vars(carry_out(defined, state)))
    result.save(*reports)
    return result
