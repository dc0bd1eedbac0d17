"""`assay ingest`."""

import itertools
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from assay.cli import options
from assay.cli.runs import OUTPUT_HELP, carry_out, finish, launcher_for, show_runs
from assay.cli.schedule import timing_cells
from assay.cli.stored import (
    cell,
    every,
    print_json,
    print_table,
    print_text,
    show_done,
    warn_without_email,
    workspace,
    yaml_text,
)
from assay.ingest.model import Step, TableStatus
from assay.phrases import counted
from assay.report.ingest_words import age, count, size

if TYPE_CHECKING:
    from assay.workspace.groups.model import GroupStatus, TableGroup

_TABLES_LISTED = 4
_group = click.argument("group")
_tables = click.option("--table", "tables", metavar="NAME", multiple=True, help="Only this table. Repeatable.")


def _as_a_run(command: options.Command) -> options.Command:
    return _group(_tables(options.no_wait(options.as_json(options.output(OUTPUT_HELP)(command)))))


@click.group()
def ingest() -> None:
    """Keep checked copies of databases and files fresh, as Delta tables."""


@ingest.command()
@click.argument("source")
@click.option("--name", metavar="NAME", help="Of the group. Default: the source's.")
@click.option("--table", "patterns", metavar="PATTERN", multiple=True, help="Only these tables. Repeatable.")
@options.as_json
def suggest(source: str, name: str | None, patterns: tuple[str, ...], as_json: bool) -> None:
    """Print a group file for a registered source, with the keys and watermarks that it finds."""
    with launcher_for("ingest") as launcher:
        place = workspace()
        ended = finish(place, place.suggest_group(source, name, list(patterns)), launcher)
    if ended.status != "succeeded":
        print(*map(cell, (ended.error or f"Run {ended.id} was cancelled.").splitlines()), sep="\n", file=sys.stderr)
        raise SystemExit(1)
    result = place.run_result(ended.id)
    if as_json:
        print_json(result)
    else:
        print_text(result["text"])


@ingest.command()
@click.argument("file", metavar="GROUP.yaml", type=options.FILE)
@options.as_json
def add(file: Path, as_json: bool) -> None:
    """Store a table group under its name, or replace it. Its rules file is stored with it."""
    from assay.documents import read_document
    from assay.workspace.connect import is_remote

    root = read_document(file).root
    place = workspace()
    files = {}
    rules = root.get("rules") if isinstance(root, dict) else None
    if isinstance(rules, str) and (path := file.parent / Path(rules).expanduser()).is_file():
        files[rules] = yaml_text(path)
    added = place.add_group(yaml_text(file), file.name if is_remote() else str(file.absolute()), files)
    warn_without_email(place, added.notify)
    content = counted(len(added.tables), "table") + "".join(f" and {name}" for name in added.files)
    show_done(added, f"Stored the group {added.name}, with {content}. Its target is {added.target}", as_json=as_json)
    if added.schedules and not as_json:
        print()
        _print_schedules(added)


@ingest.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the groups, as their last runs left them."""
    groups = list(every(workspace().list_groups, "name"))
    if as_json:
        print_json(groups)
    else:
        print_table(
            list(map(_group_row, groups)), "There are no table groups. Start with `assay ingest suggest SOURCE`."
        )


@ingest.command()
@_group
@options.as_json
def show(group: str, as_json: bool) -> None:
    """Print a group's YAML."""
    stored = workspace().get_group(group)
    if as_json:
        print_json(stored)
    else:
        print_text(stored.text)


@ingest.command()
@_group
@click.option("--keep-slot", is_flag=True, help="Do not ask the source to drop the group's replication slot.")
@options.as_json
def remove(group: str, keep_slot: bool, as_json: bool) -> None:
    """Remove a group and its schedules, and release its replication slot. Its data and runs stay."""
    removed = workspace().remove_group(group, keep_slot)
    slot = ", and released its replication slot" if removed.is_slot_released else ""
    show_done(removed, f"Removed the group {group}{slot}. Its data stays in {removed.target}", as_json=as_json)


@ingest.command()
@_group
@click.option("--ingest", metavar="CRON", help="When to run cdc, merge and switch in turn.")
@click.option("--cdc", metavar="CRON", help="When to fetch changes.")
@click.option("--merge", metavar="CRON", help="When to merge them.")
@click.option("--switch", metavar="CRON", help="When to publish them.")
@click.option("--expire", metavar="CRON", help="When to remove old rows.")
@click.option("--export", metavar="CRON", help="When to export.")
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Oslo.")
@click.option("--user", metavar="NAME", help="Whom they run as.")
@click.option("--resume", is_flag=True, help="Start stopped ones again, as you.")
@options.as_json
def schedule(
    group: str, timezone: str | None, user: str | None, resume: bool, as_json: bool, **given: str | None
) -> None:
    """List a group's schedules, or change some. A CRON of none removes one."""
    crons = {step: "" if cron.lower() == "none" else cron for step, cron in given.items() if cron is not None}
    place = workspace()
    is_change = crons or timezone or user or resume
    stored = place.schedule_group(group, crons, timezone, user) if is_change else place.get_group(group)
    if as_json:
        print_json(stored.schedules)
    else:
        _print_schedules(stored)


@ingest.command()
@_as_a_run
@click.option("--step", "steps", type=click.Choice(get_args(Step)), multiple=True, help="Only this step. Repeatable.")
def run(group: str, tables: tuple[str, ...], steps: tuple[Step, ...], **manner: Any) -> None:
    """Fetch changes (cdc), merge them, and publish them (switch). Exits with 1 if a table stops, or a rule fails."""
    carry_out("ingest", lambda place: place.run_group(group, list(steps), list(tables)), **manner)


@ingest.command()
@_as_a_run
def verify(group: str, tables: tuple[str, ...], **manner: Any) -> None:
    """Compare the published tables with their source, and name the keys that differ. Exits with 1 if any do."""
    carry_out("ingest", lambda place: place.verify_group(group, list(tables)), **manner)


@ingest.command()
@_as_a_run
@click.option("--to", metavar="SWITCH", type=click.IntRange(1), help="Its number. Default: the one before the latest.")
def rollback(group: str, tables: tuple[str, ...], to: int | None, **manner: Any) -> None:
    """Publish the tables as they were after an earlier switch."""
    carry_out("ingest", lambda place: place.roll_back_group(group, to, list(tables)), **manner)


@ingest.command()
@_group
@options.as_json
def switches(group: str, as_json: bool) -> None:
    """List the switches that a rollback can return to, newest first."""
    found = workspace().group_switches(group)
    if as_json:
        print_json(found)
        return
    rows = []
    for each in found:
        tables = [f"{name} ({total:,})" for name, total in itertools.islice(each.rows.items(), _TABLES_LISTED)]
        if len(each.rows) > _TABLES_LISTED:
            tables.append(f"and {len(each.rows) - _TABLES_LISTED:,} more")
        time = datetime.fromisoformat(each.time)
        rows.append({"switch": each.number, "time": time, "cause": each.cause, "tables (rows)": tables})
    print_table(rows, f"{group} has published nothing yet.")


@ingest.command()
@_group
@options.as_json
def status(group: str, as_json: bool) -> None:
    """Show each table's rows, age and waiting changes, and the backlog of a replication slot."""
    found = workspace().group_status(group)
    if as_json:
        print_json(found)
        return
    latest = f"at switch {found.switch}" if found.switch else "with nothing published yet"
    print(cell(f"{found.group}, {latest}, in {found.target}"), end="\n\n")
    print_table(list(map(_table_row, found.tables)))
    if notes := _notes(found):
        print("", *map(cell, notes), sep="\n")


@ingest.command()
@_group
@click.option("--limit", metavar="N", type=click.IntRange(1), help="Default: 50, or with --json all.")
@options.as_json
def runs(group: str, limit: int | None, as_json: bool) -> None:
    """List a group's runs, newest first."""
    found = every(workspace().group_runs, "id", "before", name=group)
    show_runs(found, limit, f"{group} has not run yet.", as_json=as_json)


def _group_row(group: "TableGroup") -> dict[str, object]:
    ages = [age((datetime.now(UTC) - group.as_of).total_seconds())] if group.as_of else []
    if group.is_overdue:
        ages.append("overdue")
    idle = ["stopped" if each.stopped else "paused" for each in group.schedules.values() if not each.is_active]
    return {
        "name": group.name,
        "source": group.source,
        "tables": count(len(group.tables)),
        "rows": count(group.rows),
        "to merge": count(group.waiting_rows or None),
        "age": ages,
        "last run": group.last_run and f"{group.last_run.id} {group.last_run.ending}",
        "next run": min((each.next for each in group.schedules.values() if each.next), default=sorted(set(idle))),
    }


def _print_schedules(group: "TableGroup") -> None:
    rows = [{"step": step, **timing_cells(each)} for step, each in group.schedules.items()]
    print_table(rows, f"{group.name} has no schedule, and runs only by hand.")


def _table_row(table: TableStatus) -> dict[str, object]:
    return {
        "table": table.name,
        "mode": table.mode,
        "rows": count(table.rows),
        "age": age(table.age_seconds),
        "waiting": f"{counted(table.waiting_rows, 'row')} to merge" if table.waiting_batches else None,
        "state": table.state,
    }


def _notes(status: "GroupStatus") -> list[str]:
    notes = []
    if status.is_overdue:
        notes.append("The group is overdue.")
    if status.is_switching:
        notes.append("A switch is under way, or was cut off. The next run completes it.")
    notes += [f"{table.name} is stopped: {table.error}" for table in status.tables if table.error]
    notes += [
        f"The gate holds back every table: {each.table} breaks {each.rule!r}: {each.detail}" for each in status.breaches
    ]
    notes += (status.failure or "").splitlines()
    if (slot := status.backlog) and slot.is_lost:
        notes.append(f"The source has given up the log of the slot {slot.slot}. The next cdc reads the tables whole.")
    elif slot:
        notes.append(f"The source keeps {size(slot.bytes)} of log for the slot {slot.slot}.")
    if status.backlog_error:
        notes.append(f"The slot's backlog is unknown: {status.backlog_error}")
    return notes
