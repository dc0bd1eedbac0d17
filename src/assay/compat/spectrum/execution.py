"""Submits stored jobs as `job execute` does, follows them, and writes the lines that it prints for scripts."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, cast

from assay.compat.spectrum.layout import FileSchema
from assay.compat.spectrum.overrides import Override, parse_overrides, stages_of, translate
from assay.errors import unknown_name
from assay.report.text import printable
from assay.runs import Records
from assay.workspace.connect import is_remote
from assay.workspace.interface import Workspace
from assay.workspace.jobs.model import StoredJob
from assay.workspace.model import ConflictError, UnavailableError
from assay.workspace.runs.model import Run

if TYPE_CHECKING:
    from assay.workspace.client import Client
    from assay.workspace.service import Service

LAYOUT_PATH = "/spectrum/layout"
_FIRST_LOOK_SECONDS = 0.05
_PAUSE_SHARE = 0.2
"""A pause between looks grows by this share of the time waited so far, so that short runs are seen to end at once."""


def submissions(
    workspace: Workspace,
    jobs: Sequence[StoredJob],
    options: Mapping[str, str],
    overrides: Sequence[Override],
    override_text: str | None,
    notify: list[str],
) -> list[Callable[[], Run]]:
    """Returns a function to submit each job with the options and overrides that it knows. Unknown ones are refused."""
    known = {name: None for job in jobs for name in job.options}
    if unknown := next((name for name in options if name not in known), None):
        raise unknown_name("flow option", unknown, known)
    changes = _changes(workspace, jobs, overrides, override_text) if overrides or override_text else [{} for _ in jobs]
    submitters: list[Callable[[], Run]] = []
    for job, own_changes in zip(jobs, changes, strict=True):
        own_options = {name: value for name, value in options.items() if name in job.options}
        submitters.append(functools.partial(workspace.submit_job, job.name, own_options, own_changes, notify))
    return submitters


def _changes(
    workspace: Workspace, jobs: Sequence[StoredJob], overrides: Sequence[Override], text: str | None
) -> list[dict[str, dict[str, Any]]]:
    def layout_on_server(path: str) -> FileSchema:
        return cast("Client", workspace).get(LAYOUT_PATH, FileSchema, path=path)

    stages = [stages_of(job) for job in jobs]
    given = parse_overrides(text, {name for job in stages for name in job}) if text else []
    return translate([*overrides, *given], stages, layout_on_server if is_remote() else None)


def follow(workspace: Workspace, run: Run, interval: float, deadline: float) -> Run:
    """Polls a run on a server until it ends or `time.monotonic` passes the deadline, and returns its last state."""
    started = time.monotonic()
    while not run.ended and (now := time.monotonic()) < deadline:
        time.sleep(min(_FIRST_LOOK_SECONDS + (now - started) * _PAUSE_SHARE, interval or 1, deadline - now))
        try:
            run = workspace.get_run(run.id)
        except UnavailableError:  # A server that restarts keeps its queue.
            if time.monotonic() >= deadline:
                raise
    return run


def carry_out(workspace: Workspace, run: Run, deadline: float | None = None) -> Run:
    """Does a run here, with no server. The deadline cancels it, since nothing could continue it after this command."""
    from assay.workspace.worker.worker import run_here

    def cancel() -> None:
        with contextlib.suppress(ConflictError):  # The run has just ended.
            workspace.cancel_run(run.id)

    timer = threading.Timer(threading.TIMEOUT_MAX if deadline is None else deadline - time.monotonic(), cancel)
    timer.start()
    try:
        return run_here(cast("Service", workspace), [run])[0]
    finally:
        timer.cancel()


def report_line(run: Run, delimiter: str) -> str:
    """Returns the report's nine fields, of which the last is empty. A run that never started shows its end twice."""
    assert run.ended
    records = run.records or Records(0, 0, 0)
    times = _local(run.started or run.ended), _local(run.ended)
    fields = printable(run.name), run.id, run.status, *times, records.succeeded, records.failed, records.malformed, ""
    return delimiter.join(map(str, fields))


def _local(time: datetime) -> str:
    return f"{time.astimezone():%m/%d/%Y %H:%M:%S}"
