"""The rows after a step of a job, in a run. The whole job is planned, and none of its own actions is carried out."""

import contextlib
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from assay.jobs.analyser import study
from assay.jobs.definition import define
from assay.jobs.flow import Flow
from assay.jobs.planner import plan
from assay.jobs.step import Sink
from assay.jobs.wiring import JobContext, Wiring
from assay.profiling.model import ProfileOptions
from assay.quality.shown_values import Showing
from assay.runs import StepResult
from assay.sources import ReadContext
from assay.sources.names import unique_names
from assay.workspace.jobs.documents import document_of
from assay.workspace.jobs.kinds import JobPreview
from assay.workspace.runs import sheets
from assay.workspace.runs.orders import RunContext
from assay.workspace.runs.view_limits import PREVIEW_ROWS, window_rows


class _DoneError(Exception):
    """Unwinds whatever a step has put aside, as a failure does."""


class _Peek(Sink):
    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        return lambda: self.result("", report=_first_rows(rows))


def preview(asked: JobPreview, given: RunContext, context: ReadContext) -> dict[str, Any]:
    job = define(document_of(asked), asked.options)
    if asked.step is not None:
        name = unique_names([*(step.name for step in job.steps), "preview"])[-1]
        peek = _Peek.model_validate({"name": name, "use": "preview", "from": asked.step})
        job = dataclasses.replace(job, steps=[*job.steps, peek], lines=[*job.lines, {}])
    shown = None
    run = JobContext(job.document, given.host, context, values=True, show_sensitive=False)
    with contextlib.suppress(_DoneError), run.reports, run.files, run.sources:
        plan(job, run)
        shown = None if asked.step is None else run.actions[-1]().report
        raise _DoneError
    return shown if isinstance(shown, dict) else {"is_valid": True}


def _first_rows(rows: Flow) -> dict[str, Any]:
    table = rows.table()
    options = ProfileOptions(top=1)
    rows.to_count += rows.names
    showing = Showing.of(
        (study(rows, rows.counted(name), options) for name in rows.names), values=True, sensitive=False
    )
    first = np.arange(min(table.rows, PREVIEW_ROWS, window_rows(len(rows.names))))
    cells = sheets.as_cells(sheets.masked(table.take(first), showing))
    return {"count": table.rows, **cells, "numbers": (first + 1).tolist(), "marked": [], "suggestions": []}
