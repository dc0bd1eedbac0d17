"""`assay job execute`, with the flags of Spectrum's command."""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from assay.cli.options import FILE
from assay.cli.stored import warn_without_email
from assay.errors import AssayError
from assay.report.text import printable

if TYPE_CHECKING:
    from assay.compat.spectrum.overrides import Override
    from assay.workspace.interface import Workspace
    from assay.workspace.runs.model import Run

_SECONDS = click.IntRange(0, 2**31 - 1)


def _switch(flag: str, help_text: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(flag, type=click.BOOL, default=False, metavar="true|false", help=help_text)


@click.command()
@click.option("--j", metavar="NAMES", help="The jobs, separated by commas, in the order to run them.")
@click.option("--f", metavar="FILE", type=FILE, help="A job property file, which holds any of these arguments.")
@_switch("--w", "Run one job at a time, and wait for each. Default: false.")
@click.option("--i", metavar="SECONDS", type=_SECONDS, default=5, help="The longest time between looks. Default: 5.")
@click.option("--t", metavar="SECONDS", type=_SECONDS, default=3600, help="How long to wait in all. Default: 3600.")
@_switch("--r", "With --w true, print a line of report for each job.")
@click.option("--d", metavar="CHAR", default="|", help="The report's delimiter, or 'tab'. Default: |")
@click.option("--n", metavar="ADDRESSES", help="Whom to email as each job ends, separated by commas.")
@click.option("--o", metavar="FILE", type=FILE, help="A file of the jobs' options, as NAME=VALUE lines.")
@click.option("--l", metavar="OVERRIDES", help="STAGE=file:PATH or STAGE:schema=file:PATH, separated by commas.")
@_switch("--v", "Also print the arguments, and each run's log.")
@click.pass_context
def execute(context: click.Context, /, **flags: Any) -> None:
    """Run stored jobs, as Spectrum's `job execute` does.

    On a server it only queues them, unless --w is true. When it waits, it exits with 1 if one fails or the time runs
    out. `assay job run` waits by default.
    """
    from assay.compat.spectrum.execution import submissions
    from assay.compat.spectrum.properties import read_options
    from assay.workspace.connect import connect

    overrides = _fill_from_file(context, flags) if flags["f"] else []
    if not (names := _split(flags["j"])):
        raise AssayError("Name the jobs with --j, or with j in the file of --f. `assay dataflow list` shows them.")
    flags["d"] = "\t" if flags["d"] in ("tab", r"\t") else flags["d"]
    if len(flags["d"]) != 1 or flags["d"] in "\r\n":
        raise AssayError("--d takes one character, or the word tab.")
    if flags["r"] and not flags["w"]:
        _warn("--r prints a report only with --w true.")
    options = read_options(flags["o"]) if flags["o"] else {}
    workspace = connect()
    jobs = [workspace.get_job(name) for name in names]
    submitters = submissions(workspace, jobs, options, overrides, flags["l"], _split(flags["n"]))
    warn_without_email(workspace, _split(flags["n"]))
    if flags["v"]:
        for flag in sorted(flag for flag, value in flags.items() if value is not None):
            _explain(f"--{flag} {str(flags[flag]).lower() if isinstance(flags[flag], bool) else flags[flag]}")
    is_well = _one_at_a_time(workspace, submitters, flags) if flags["w"] else _all_at_once(workspace, submitters)
    raise SystemExit(0 if is_well else 1)


def _fill_from_file(context: click.Context, flags: dict[str, Any]) -> "list[Override]":
    """Takes the flags that the command line left out from the file of `--f`, and returns that file's overrides."""
    from assay.compat.spectrum.properties import read_job_properties

    path: Path = flags["f"]
    properties = read_job_properties(path)
    for option in context.command.params:
        if option.name in properties.flags and context.get_parameter_source(option.name) is ParameterSource.DEFAULT:
            try:
                flags[option.name] = option.type.convert(properties.flags[option.name], option, context)
            except click.BadParameter as error:
                raise AssayError(f"{path}, at {option.name}: {error.message}") from None
    if properties.unused:
        _warn(f"Ignoring {', '.join(properties.unused)} in {path}: ASSAY_URL and its credentials say where jobs run.")
    return properties.overrides


def _one_at_a_time(workspace: "Workspace", submitters: Sequence[Callable[[], "Run"]], flags: dict[str, Any]) -> bool:
    from assay.compat.spectrum.execution import carry_out, follow, report_line
    from assay.workspace.connect import every, is_remote

    deadline = time.monotonic() + flags["t"]
    for number, submit in enumerate(submitters, 1):
        run = _start(submit)
        run = follow(workspace, run, flags["i"], deadline) if is_remote() else carry_out(workspace, run, deadline)
        if flags["v"]:
            for line in every(workspace.run_log, "id", id=run.id):
                _explain(f"{line.time.astimezone():%H:%M:%S} {line.text}")
        if flags["r"] and run.ended:
            print(report_line(run, flags["d"]), flush=True)
        if run.status != "succeeded":
            is_late = run.status != "failed" and time.monotonic() >= deadline
            late = f"The {flags['t']} seconds of --t have passed. " if is_late else ""
            _warn(late + _outcome(run) + (" Later jobs were not started." if number < len(submitters) else ""))
            return False
    return True


def _all_at_once(workspace: "Workspace", submitters: Sequence[Callable[[], "Run"]]) -> bool:
    from assay.compat.spectrum.execution import carry_out
    from assay.workspace.connect import is_remote

    if is_remote():
        for submit in submitters:
            _start(submit)
        return True
    ended = [carry_out(workspace, _start(submit)) for submit in submitters]
    unsuccessful = [run for run in ended if run.status != "succeeded"]
    for run in unsuccessful:
        _warn(_outcome(run))
    return not unsuccessful


def _start(submit: Callable[[], "Run"]) -> "Run":
    run = submit()
    print(f"<{printable(run.name)}={run.id}>", flush=True)
    return run


def _outcome(run: "Run") -> str:
    what = {"failed": f"failed: {run.error}", "cancelled": "was cancelled."}
    return f"{run.name!r} " + what.get(run.status, f"goes on; `assay runs cancel {run.id}` ends it.")


def _split(text: str | None) -> list[str]:
    return [part for each in (text or "").split(",") if (part := each.strip())]


def _explain(text: str) -> None:
    print("#", printable(text), flush=True)


def _warn(text: str) -> None:
    print("assay:", printable(text), file=sys.stderr)
