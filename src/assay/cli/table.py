"""`assay table`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from assay.cli import options
from assay.cli.stored import cell, print_json, print_table, print_text, show_done, show_list, workspace, yaml_text
from assay.errors import AssayError, unknown_name

if TYPE_CHECKING:
    from assay.workspace.interface import Workspace
    from assay.workspace.tables.model import LatestResult, TableReading


@click.group()
def table() -> None:
    """Show and set a registered table's own rules and reading options."""


def _naming_a_table(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--part", metavar="NAME", help="The sheet or table inside a file that has several.")(command)
    return click.argument("source")(click.argument("name", metavar="TABLE")(command))


@table.command()
@_naming_a_table
@options.as_json
def show(source: str, name: str, part: str | None, as_json: bool) -> None:
    """Show a table's reading options, its own rules, and the latest result of every rule on it."""
    place = workspace()
    details = place.get_table(source, _table_named(place, source, name, part), part)
    if as_json:
        print_json(details)
        return
    print(cell(f"Reading: {_in_words(details.reading)}"))
    print(cell(f"Projects: {', '.join(details.projects) or 'none'}"))
    print("Own rules:" if details.rules else "Own rules: none")
    if details.rules:
        print_text(details.rules)
    if details.results:
        print()
        print_table(list(map(_result_row, details.results)))
    if not part and (parts := place.table_state(source, details.table).parts):
        print(cell(f"The file holds {', '.join(parts)}. Show one with --part."))


@table.command()
@_naming_a_table
@click.argument("file", metavar="[RULES.yaml]", type=options.FILE, required=False)
@click.option("--remove", is_flag=True, help="Remove the table's own rules.")
@options.as_json
def rules(source: str, name: str, part: str | None, file: Path | None, remove: bool, as_json: bool) -> None:
    """Store a table's own rules, or print them. Every check of the table in the workspace tests them."""
    if file and remove:
        raise AssayError("Give a rules file or --remove, and not both.")
    place = workspace()
    name = _table_named(place, source, name, None if remove else part)  # The part may be gone.
    if file and not part and (parts := place.table_state(source, name).parts):
        raise AssayError(f"{name} holds several tables. Name one, as in --part {parts[0]}.")
    if file or remove:
        place.set_table_rules(source, name, yaml_text(file) if file else "", part)
    details = place.get_table(source, name, part)
    if file or remove or as_json:
        show_done(details, f"{'Removed' if remove else 'Stored'} the rules of {part or name}.", as_json=as_json)
    else:
        print_text(details.rules)


@table.command()
@_naming_a_table
@click.argument("project")
def forget(source: str, name: str, part: str | None, project: str) -> None:
    """Remove the results of rules that came with a project's tasks, as IAAdmin's do. The history stays."""
    place = workspace()
    name = _table_named(place, source, name, part)
    place.forget_task_rules(source, name, project, part)
    print(cell(f"Removed those results from {part or name}."))


@table.command()
@click.argument("source")
@click.argument("patterns", metavar="TABLE...", nargs=-1, required=True)
def remove(source: str, patterns: tuple[str, ...]) -> None:
    """Take tables out of lists, projects and checks, with their rules and settings. Their data and history stay.

    A scheduled check of the source fails for a table that is gone, until it is removed. TABLE may be a pattern.
    """
    for each in workspace().remove_tables(source, list(patterns)):
        print(cell(f"Removed the table {each.table}."))


@table.command("set")
@_naming_a_table
@click.argument("settings", metavar="KEY=VALUE...", nargs=-1, required=True)
@options.as_json
def set_(source: str, name: str, part: str | None, settings: tuple[str, ...], as_json: bool) -> None:
    """Set how a table is read. KEY= leaves that to detection again.

    The keys are encoding, delimiter, header, header_row, day_first, decimal_comma and latest_year.
    """
    place = workspace()
    name = _table_named(place, source, name, part)
    reading = place.set_table_reading(source, name, options.settings(settings, "KEY=VALUE"), part)
    show_done(reading, f"Reading of {part or name}: {_in_words(reading)}", as_json=as_json)


@table.command()
@_naming_a_table
@click.option("--column", metavar="NAME", default="", help="This column's figures, and not the table's.")
@options.as_json
def metrics(source: str, name: str, part: str | None, column: str, as_json: bool) -> None:
    """List the figures that the latest runs recorded of a table, newest first."""
    place = workspace()
    figures = place.table_metrics(source, _table_named(place, source, name, part), part, column)
    show_list(figures, "time run name value", "No run has recorded any.", as_json=as_json)


def _table_named(place: "Workspace", source: str, name: str, part: str | None) -> str:
    """Returns the table's name in its source, so that a slip cannot store settings which nothing would read."""
    from assay.workspace.tables.model import TableRef
    from assay.workspace.tables.names import one_table

    if name not in place.analysed_tables(source):  # Only then is it worth connecting.
        name = one_table([TableRef(source, each) for each in place.source_tables(source)], name, source).table
    if part and (parts := place.table_state(source, name).parts) and part not in parts:
        raise unknown_name("table", part, parts, where=name)
    return name


def _in_words(reading: "TableReading") -> str:
    default = vars(type(reading)())
    changed = {key: value for key, value in vars(reading).items() if value != default[key]}
    words = [f"{key}={str(value).lower() if isinstance(value, bool) else value}" for key, value in changed.items()]
    return " ".join(words) or "all is detected"


def _result_row(result: "LatestResult") -> dict[str, object]:
    owner = "the table"
    if result.project:
        owner = f"project {result.project}"
    elif result.job:
        owner = f"job {result.job}"
    return {
        "rule": result.name,
        "of": owner,
        "status": result.status,
        "failing rows": result.failed,
        "read": "a sample" if result.is_sample else None,
        "run": result.run,
        "time": result.time,
    }
