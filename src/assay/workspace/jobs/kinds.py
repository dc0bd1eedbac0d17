"""The runs of jobs: a stored job's run, and a preview in the console."""

from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from assay.workspace.area import named
from assay.workspace.jobs.model import JobOrder
from assay.workspace.places.bounds import RunBounds
from assay.workspace.runs.kinds import Repeat, Request
from assay.workspace.runs.orders import RunOutcome
from assay.workspace.runs.views import ViewRequest
from assay.workspace.store.database import Database
from assay.workspace.store.schema.runs import jobs
from assay.workspace.tables.history import add_history


@dataclass(frozen=True, kw_only=True)
class JobRequest(JobOrder, Request):
    """A run of the stored job `job`, as that was when the run was queued."""

    kind = "job"
    runner = "assay.workspace.jobs.runs:run_job"

    job: str
    is_trusted: bool = False

    @property
    def run_name(self) -> str:
        return self.job

    @property
    def owner(self) -> str:
        return f"job:{self.job}"

    @property
    def leads_as(self) -> str:
        return self.job

    def with_stored_job(self, connection: sa.Connection) -> "JobRequest":
        stored = named(connection, jobs, self.job)
        return replace(
            self, text=stored.text, file_name=stored.file_name, files=stored.files, is_trusted=stored.is_local
        )

    def renewed(self, repeat: Repeat) -> "JobRequest":
        request = self.with_stored_job(repeat.connection)
        if not (self.options or self.overrides):
            return request
        from assay.workspace.jobs.keys import sealed

        return sealed(repeat.home, request)  # the job's new text may use one of them as a key

    def check_reach(self, bounds: RunBounds) -> None:
        from assay.workspace.jobs.validation import validate_job

        validate_job(self, bounds)

    def for_process(self, database: Database) -> Request:
        from assay.workspace.jobs.keys import opened

        return opened(database.home, self)

    @classmethod
    def after_end(cls, connection: sa.Connection, run: Any, outcome: RunOutcome) -> None:
        add_history(connection, run.id, outcome.snapshots)

    @classmethod
    def followed_as(cls, run: Any, outcome: RunOutcome) -> str:
        return str(run.name)

    @classmethod
    def report(cls, kind: str, result: dict[str, Any]) -> str:
        from assay.report import run_html
        from assay.report.run_model import JobRun
        from assay.workspace.runs.stored_results import restored, restored_analysis

        run = restored(JobRun, result)
        steps = [replace(each, report=each.report and restored_analysis(each.use, each.report)) for each in run.results]
        return run_html.render(replace(run, results=steps))


@dataclass(frozen=True, kw_only=True)
class JobPreview(JobOrder, ViewRequest):
    """The first rows after a step or outlet. Without a step, the job is only validated against its sources."""

    action = "preview"
    runner = "assay.workspace.jobs.previews:preview"

    step: str | None

    def for_process(self, database: Database) -> Request:
        from assay.workspace.jobs.keys import opened

        return opened(database.home, self)
