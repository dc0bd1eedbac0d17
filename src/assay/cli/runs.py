"""`assay runs`."""

import contextlib
import itertools
import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from assay.api.result import check_reports
from assay.cli import options
from assay.cli.output import progress_bar, wrote
from assay.cli.run_summary import print_result
from assay.cli.stored import cell, every, print_json, print_table, show_done, workspace
from assay.errors import AssayError
from assay.files import write_texts
from assay.report.text import clip

if TYPE_CHECKING:
    from assay.workspace.interface import Workspace
    from assay.workspace.runs.model import Run
    from assay.workspace.worker.launcher import Launcher

OUTPUT_HELP = "Also write the report (.html) or the result (.json)."
_GOING = ("queued", "running")
_LISTED = 50
_LONGEST_WARNING = 30
"""In a list. Its first words say what it is about."""
_POLL_SECONDS = 0.25
_id = click.argument("id", type=int)


@click.group()
def runs() -> None:
    """Follow, inspect, repeat and cancel tracked runs."""


@runs.command("list")
@click.option("--status", type=click.Choice([*_GOING, "succeeded", "failed", "cancelled"]), help="Only these.")
@click.option("--name", metavar="NAME", help="Only runs of this name, such as a job's.")
@click.option("--verdict", type=click.Choice(["passed", "failed"]), help="Only runs whose checks ended so.")
@click.option("--limit", metavar="N", type=click.IntRange(1), help=f"Default: {_LISTED}, or with --json all.")
@options.as_json
def list_(limit: int | None, verdict: str | None, as_json: bool, **filters: str | None) -> None:
    """List runs, newest first."""
    found = every(workspace().list_runs, "id", "before", passed=verdict and verdict == "passed", **filters)
    empty = "There are no such runs." if verdict or any(filters.values()) else "There are no runs."
    show_runs(found, limit, empty, as_json=as_json)


@runs.command()
@_id
@options.as_json
@options.output(OUTPUT_HELP)
def show(id: int, as_json: bool, output: Sequence[Path]) -> None:
    """Show a run's status, verdict, counts and result."""
    check_result_files(output)
    place = workspace()
    if output:
        place.run_result(id)  # which says why there is none
    show_run(place, place.get_run(id), as_json=as_json, output=output)


@runs.command()
@_id
@options.as_json
def log(id: int, as_json: bool) -> None:
    """Print a run's log."""
    lines = list(every(workspace().run_log, "id", id=id))
    if as_json:
        print_json(lines)
    else:
        sys.stdout.writelines(f"{cell(line.time)}  {cell(line.text)}\n" for line in lines)


@runs.command()
@_id
@options.no_wait
@options.as_json
@options.output(OUTPUT_HELP)
def again(id: int, wait: bool, as_json: bool, output: Sequence[Path]) -> None:
    """Run it again with the same options, and wait for it. Exits with 1 if it fails, or its checks do."""
    carry_out("", lambda place: place.repeat_run(id), wait, as_json, output)


@runs.command()
@_id
@options.as_json
def cancel(id: int, as_json: bool) -> None:
    """End a queued or running run, and leave none of its output."""
    run = workspace().cancel_run(id)
    show_done(run, f"Run {id} is {'being cancelled' if run.status in _GOING else run.status}.", as_json=as_json)


def show_runs(found: Iterable["Run"], limit: int | None, empty: str, *, as_json: bool) -> None:
    listed = list(itertools.islice(found, limit or (None if as_json else _LISTED)))
    if as_json:
        print_json(listed)
        return
    print_table(list(map(_row, listed)), empty)
    if not limit and next(iter(found), None):
        print(f"These are the newest {_LISTED}. --limit N lists more.", file=sys.stderr)


def check_result_files(output: Sequence[Path]) -> None:
    check_reports(output, (".html", ".json"))


@contextlib.contextmanager
def launcher_for(kind: str) -> Iterator["Launcher | None"]:
    """Starts a launcher for `finish`. Enter it first, so that the run's imports load beside the command's."""
    from assay.workspace.connect import is_remote

    if is_remote():
        yield None
        return
    from assay.workspace.store.home import find_home
    from assay.workspace.worker.launcher import Launcher

    with contextlib.closing(Launcher(find_home(), kind)) as launcher:
        yield launcher


def finish(place: "Workspace", run: "Run", launcher: "Launcher | None" = None) -> "Run":
    """Waits for a server's run. With no server, carries it out."""
    from assay.workspace.connect import is_remote

    if is_remote():
        return _follow(place, run, threading.Event())
    from assay.workspace.service import Service
    from assay.workspace.worker.worker import run_here

    assert isinstance(place, Service)
    with ThreadPoolExecutor(1) as onlooker:
        is_over = threading.Event()
        if sys.stderr.isatty():
            onlooker.submit(_follow, place, run, is_over)
        try:
            return run_here(place, [run], launcher)[0]
        finally:
            is_over.set()


def _follow(place: "Workspace", run: "Run", is_over: threading.Event) -> "Run":
    """Shows a run's progress until it ends. It looks often at first, so that a short run seems short."""
    pause = _POLL_SECONDS / 10
    with progress_bar() as progress:
        while (run := place.get_run(run.id)).status in _GOING and not is_over.wait(pause):
            progress(f"Run {run.id}: {run.stage or run.status}", run.progress, 100)
            pause = min(pause * 1.2, _POLL_SECONDS)
    return run


def carry_out(
    kind: str, submit: Callable[["Workspace"], "Run"], wait: bool, as_json: bool, output: Sequence[Path]
) -> None:
    """Submits a run of that kind and shows how it ended. It exits with 1 unless the run succeeded and passed."""
    from assay.workspace.connect import is_remote

    if not wait and (output or not is_remote()):
        raise AssayError("--no-wait needs a server in ASSAY_URL, and does not go with -o.")
    check_result_files(output)
    if not wait:
        queued = submit(workspace())
        show_done(queued, f"Queued run {queued.id}.", as_json=as_json)
        return
    with launcher_for(kind) as launcher:
        place = workspace()
        ended = finish(place, submit(place), launcher)
    if not show_run(place, ended, as_json=as_json, output=output):
        raise SystemExit(1)


def show_run(place: "Workspace", run: "Run", *, as_json: bool, output: Sequence[Path]) -> bool:
    """Prints a run and its result, and says whether it succeeded and failed no check."""
    from assay.workspace.model import ConflictError, NotFoundError

    try:
        result = None if run.status in _GOING else place.run_result(run.id)
    except (ConflictError, NotFoundError):
        result = None
    if as_json:
        print_json({**vars(run), "result": result})
    else:
        _print_summary(run, result)
    if result:
        as_text = json.dumps(result, ensure_ascii=False) + "\n" if output else ""
        write_texts({path: place.run_report(run.id) if path.suffix.lower() == ".html" else as_text for path in output})
        wrote(output)
    return run.status == "succeeded" and run.passed is not False


def _row(run: "Run") -> dict[str, object]:
    status = f"running, {run.progress}%" if run.status == "running" else run.status
    took = f"{(run.ended - run.started).total_seconds():,.1f} s" if run.started and run.ended else None
    return {
        "id": run.id,
        "name": run.name,
        "status": status,
        "checks": {True: "passed", False: "FAILED", None: None}[run.passed],
        "warnings": [clip(each, _LONGEST_WARNING) for each in run.warnings],
        "user": run.user,
        "submitted": run.submitted,
        "took": took,
    }


def _print_summary(run: "Run", result: dict[str, Any] | None) -> None:
    from assay.workspace.runs.model import counts

    print_table([{**_row(run), "warnings": None, "stage": run.stage if run.status == "running" else None}])
    if run.records and run.kind != "ingest":  # whose result counts table by table
        print(f"\nRecords: {counts(run.records)}")
    for warning in run.warnings:
        print(cell(f"Warning: {warning}"))
    if run.error:
        print("", *map(cell, run.error.splitlines()), sep="\n")
    if result:
        print_result(run, result)
