"""`assay schedule`."""

import sys
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import click

from assay.cli import options
from assay.cli.stored import (
    cell,
    every,
    print_json,
    print_table,
    show_done,
    telling_of_schedules,
    warn_without_email,
    workspace,
)
from assay.errors import AssayError

if TYPE_CHECKING:
    from assay.workspace.interface import Workspace
    from assay.workspace.runs.model import Schedule


@click.group()
def schedule() -> None:
    """Run jobs, checks and any other run at set times, or after each other."""


@schedule.command("set")
@click.argument("words", metavar="[JOB] [CRON]", nargs=-1)
@click.option("--project", metavar="NAME", help="Instead of JOB: check this project's tables.")
@click.option("--source", metavar="NAME", help="Instead of JOB: check this source's tables.")
@click.option("--table", "patterns", metavar="PATTERN", multiple=True, help="With --source: only these. Repeatable.")
@click.option("--run", metavar="ID", type=click.IntRange(1), help="Instead of JOB: repeat this run, of any kind.")
@click.option("--after", metavar="NAME", help="Instead of CRON: each time this job succeeds, or this group switches.")
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Oslo. Default: as before, or UTC.")
@click.option("--user", metavar="NAME", help="Whom it runs as. Default: you.")
@click.option("--notify", metavar="EMAIL", multiple=True, help="Gets an email when a run ends. Repeatable.")
@click.option("--no-notify", is_flag=True, help="Drop the addresses, which otherwise stay.")
@options.as_json
def set_(
    words: tuple[str, ...],
    project: str | None,
    source: str | None,
    patterns: tuple[str, ...],
    run: int | None,
    after: str | None,
    timezone: str | None,
    user: str | None,
    notify: tuple[str, ...],
    no_notify: bool,
    as_json: bool,
) -> None:
    """Schedule a job, a check or an earlier run. CRON is one argument, as in '0 6 * * 1-5'.

    Schedules fire while a server or a worker is running.
    """
    given = {"project": project, "source": source, "run": run}
    names = [f"{kind}:{name}" for kind, name in given.items() if name is not None]
    if len(names) > 1 or len(names) + len(words) not in (1, 2):
        raise click.UsageError("Give one of JOB, --project, --source and --run, and then the cron line in quotes.")
    name, *cron = [*names, *words]
    addresses = list(notify) if notify or no_notify else None
    with telling_of_schedules() as place:
        stored = place.set_schedule(name, "".join(cron), timezone, user, addresses, after, list(patterns) or None)
    if source and patterns:
        _warn_of_no_match(place, source, patterns)
    warn_without_email(place, stored.notify)
    show_done(stored, _state(stored), as_json=as_json)


@schedule.command()
@click.argument("name")
@options.as_json
def pause(name: str, as_json: bool) -> None:
    """Keep a schedule from firing. A table group's name pauses all its steps."""
    _show_states(workspace().pause_schedule(name), as_json=as_json)


@schedule.command()
@click.argument("name")
@options.as_json
def resume(name: str, as_json: bool) -> None:
    """Let a paused or stopped schedule fire again. Missed firings are not made up."""
    _show_states(workspace().resume_schedule(name), as_json=as_json)


@schedule.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a schedule. A table group's name removes those of all its steps."""
    workspace().remove_schedule(name)
    print(cell(f"Removed the schedule of {name}."))


@schedule.command("next")
@click.argument("cron")
@click.option("--timezone", metavar="ZONE", default="UTC", help="Such as Europe/Oslo. Default: UTC.")
@click.option("--count", metavar="N", default=5, help="How many. Default: 5.")
@options.as_json
def next_(cron: str, timezone: str, count: int, as_json: bool) -> None:
    """Print the next times that a cron line would fire at."""
    firings = workspace().next_firings(cron, timezone, count)
    if as_json:
        print_json(firings)
    else:
        print(*(f"{time.astimezone(ZoneInfo(timezone)):%a %Y-%m-%d %H:%M %Z}" for time in firings), sep="\n")


@schedule.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the schedules of every kind."""
    found = list(every(workspace().list_schedules, "job"))
    if as_json:
        print_json(found)
        return
    rows = [
        {
            "name": each.job,
            "runs": None if each.run_name == each.job else each.run_name,
            "after": each.after,
            **timing_cells(each),
            "notify": each.notify,
        }
        for each in found
    ]
    print_table(rows, "There are no schedules.")


def timing_cells(stored: "Schedule") -> dict[str, object]:
    """Returns the cells of a table that say when and as whom a schedule runs."""
    return {
        "cron": stored.cron,
        "timezone": stored.timezone,
        "user": stored.user,
        "next": "paused" if stored.paused else stored.next,
        "stopped": stored.stopped,
    }


def _warn_of_no_match(place: "Workspace", source: str, patterns: tuple[str, ...]) -> None:
    """It is no error, since the tables may arrive before the first firing."""
    from assay.workspace.tables.model import TableRef
    from assay.workspace.tables.names import pick_tables

    try:
        pick_tables([TableRef(source, table) for table in place.source_tables(source)], patterns, source)
    except AssayError as error:
        print(cell(f"As things stand, its runs will fail. {error}"), file=sys.stderr)


def _show_states(changed: list["Schedule"], *, as_json: bool) -> None:
    if as_json:
        print_json(changed)
    else:
        print(*(cell(_state(each)) for each in changed), sep="\n")


def _state(stored: "Schedule") -> str:
    if stored.paused:
        return f"{stored.job} is paused, until `assay schedule resume`."
    when = f"after {stored.after}" if stored.after else f"next at {cell(stored.next)}"
    return f"{stored.job} runs {when}, as {stored.user}."
