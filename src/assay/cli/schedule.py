"""`assay schedule`."""

from zoneinfo import ZoneInfo

import click

from assay.cli import options
from assay.cli.stored import cell, every, print_json, show_done, show_list, warn_without_email, workspace


@click.group()
def schedule() -> None:
    """Run stored jobs at set times or after each other, and see when table groups run."""


@schedule.command("set")
@click.argument("job")
@click.argument("cron", default="")
@click.option("--after", metavar="NAME", help="Instead of CRON: each time this job succeeds, or this group switches.")
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Oslo. Default: as before, or UTC.")
@click.option("--user", metavar="NAME", help="Whom it runs as. Default: you.")
@click.option("--notify", metavar="EMAIL", multiple=True, help="Gets an email when a run ends. Repeatable.")
@click.option("--no-notify", is_flag=True, help="Drop the addresses, which otherwise stay.")
@options.as_json
def set_(
    job: str,
    cron: str,
    after: str | None,
    timezone: str | None,
    user: str | None,
    notify: tuple[str, ...],
    no_notify: bool,
    as_json: bool,
) -> None:
    """Give a job its schedule. CRON is one argument, as in '0 6 * * 1-5'. A server or worker must be running."""
    opened = workspace()
    stored = opened.set_schedule(job, cron, timezone, user, list(notify) if notify or no_notify else None, after)
    warn_without_email(opened, stored.notify)
    when = f"after {stored.after}" if stored.after else f"next at {cell(stored.next)}"
    show_done(stored, f"{job} runs {when}, as {stored.user}.", as_json=as_json)


@schedule.command()
@click.argument("job")
def remove(job: str) -> None:
    """Remove a job's schedule."""
    workspace().remove_schedule(job)
    print(f"Removed the schedule of {job}.")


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
    """List the schedules of jobs, and those of table groups as GROUP/STEP."""
    columns, empty = "job cron after timezone user next notify stopped", "There are no schedules."
    show_list(every(workspace().list_schedules, "job"), columns, empty, as_json=as_json)
