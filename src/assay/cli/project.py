"""`assay project`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from assay.cli import options
from assay.cli.runs import OUTPUT_HELP, check_result_files, finish, show_run
from assay.cli.stored import (
    cell,
    every,
    print_json,
    print_table,
    show_done,
    show_list,
    telling_of_schedules,
    workspace,
    yaml_text,
)
from assay.errors import AssayError, unknown_name

if TYPE_CHECKING:
    from assay.workspace.tables.model import Snapshot, TableRef

_tables = click.option("--table", "patterns", metavar="PATTERN", multiple=True, help="Only these tables. Repeatable.")
_source = click.option("--source", metavar="NAME", help="Only this source's tables.")


@click.group()
def project() -> None:
    """Keep tables together with their rules, results and history."""


@project.command()
@click.argument("name")
@click.option("--description", metavar="TEXT", default="", help="What it is for.")
@options.as_json
def add(name: str, description: str, as_json: bool) -> None:
    """Add a project."""
    show_done(workspace().add_project(name, description), f"Added the project {name}.", as_json=as_json)


@project.command()
@click.argument("project")
@click.argument("source")
@_tables
@options.as_json
def register(project: str, source: str, patterns: tuple[str, ...], as_json: bool) -> None:
    """Add a registered source's tables and views. No rows are read."""
    from assay.phrases import counted

    tables = workspace().register_tables(project, source, list(patterns))
    show_done(tables, f"Registered {counted(len(tables), 'table')} of {source} in {project}.", as_json=as_json)


@project.command()
@click.argument("project")
@click.argument("source")
@_tables
@options.as_json
def unregister(project: str, source: str, patterns: tuple[str, ...], as_json: bool) -> None:
    """Take a source's tables out of a project. Their data and history stay."""
    from assay.phrases import counted

    tables = workspace().unregister_tables(project, source, list(patterns))
    show_done(tables, f"Took {counted(len(tables), 'table')} of {source} out of {project}.", as_json=as_json)


@project.command()
@click.argument("project")
@click.argument("file", metavar="RULES.yaml", type=options.FILE)
@click.option("--remove", is_flag=True, help="Remove the stored file of this name instead.")
def rules(project: str, file: Path, remove: bool) -> None:
    """Store a rules file under its name, or replace it."""
    from assay.workspace.tables.model import Definition

    if remove:
        workspace().remove_definition(project, "rules", file.name)
    else:
        workspace().set_definitions(project, [Definition("rules", file.name, {"text": yaml_text(file)})])
    print(cell(f"Removed {file.name} from {project}." if remove else f"Stored {file.name} in {project}."))


@project.command()
@click.argument("project")
@click.argument("kind", type=click.Choice(["profile", "check", "keys", "rules"]))
@_source
@_tables
@options.sampling
@click.option("--min-score", metavar="N", type=float, help="For check: fail if a table scores less.")
@options.no_wait
@options.as_json
@options.output(OUTPUT_HELP)
def run(project: str, kind: Any, wait: bool, as_json: bool, output: Sequence[Path], **given: Any) -> None:
    """Analyse the project's tables as a tracked run. Exits with 1 if it fails, or a rule does.

    `check` seeks findings, tests each table's own rules and the project's, and reports drift.
    `rules` only tests the rules.
    """
    from assay.workspace.connect import is_remote
    from assay.workspace.tables.model import Task

    if not wait and (output or not is_remote()):
        raise AssayError("--no-wait needs a server in ASSAY_URL, and does not go with -o.")
    if given["min_score"] is not None and (kind != "check" or not 0 <= given["min_score"] <= 100):
        raise AssayError("--min-score goes with the kind check, and takes a number from 0 to 100.")
    check_result_files(output)
    place = workspace()
    tables = _picked(project, place.project_tables(project), given["source"], given["patterns"])
    settings = {} if given["min_score"] is None else {"min_score": given["min_score"]}
    (queued,) = place.submit_tasks(project, [Task(kind, tables, given["sample"], given["seed"], settings)])
    if not wait:
        show_done(queued, f"Queued run {queued.id}.", as_json=as_json)
    elif not show_run(place, finish(place, queued), as_json=as_json, output=output):
        raise SystemExit(1)


@project.command()
@click.argument("project")
@click.argument("table")
@_source
@options.as_json
def history(project: str, table: str, source: str | None, as_json: bool) -> None:
    """List a table's row counts and scores, newest first."""
    from assay.workspace.tables.names import one_table

    place = workspace()
    first = one_table(_picked(project, place.project_tables(project), source, ()), table, project)
    snapshots = every(place.table_history, "id", "before", source=first.source, table=first.table)
    empty = f"{first.table} has no history yet. `assay project run` starts one."
    if as_json:
        print_json(list(snapshots))
    else:
        print_table(list(map(_history_row, snapshots)), empty)


@project.command()
@click.argument("name")
@options.as_json
def show(name: str, as_json: bool) -> None:
    """List a project's tables and definitions."""
    place = workspace()
    tables, definitions = place.project_tables(name), place.project_definitions(name)
    if as_json:
        print_json({"name": name, "tables": tables, "definitions": definitions})
        return
    show_list(tables, "source table", _no_tables(name), as_json=False)
    if definitions:
        print()
        print_table([{"kind": each.kind, "definition": each.name} for each in definitions])


@project.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a project. Its runs and its tables' history stay."""
    with telling_of_schedules() as place:
        place.remove_project(name)
    print(f"Removed the project {name}.")


@project.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the projects."""
    empty = "There are no projects. Add one with `assay project add NAME`."
    show_list(every(workspace().list_projects, "name"), "name tables description", empty, as_json=as_json)


def _history_row(entry: "Snapshot") -> dict[str, object]:
    return {
        "time": entry.time,
        "run": entry.run,
        "kind": entry.kind,
        "table": entry.part,
        "rows": entry.rows,
        "read": "a sample" if entry.is_sample else None,
        "score": entry.score,
        "method": entry.score_method,
    }


def _picked(project: str, tables: list["TableRef"], source: str | None, patterns: tuple[str, ...]) -> list["TableRef"]:
    from assay.workspace.tables.names import pick_tables

    if not tables:
        raise AssayError(_no_tables(project))
    if not (of_source := [each for each in tables if source in (None, each.source)]):
        raise unknown_name("source", str(source), sorted({each.source for each in tables}), where=project)
    return pick_tables(of_source, patterns or ["*"], project)


def _no_tables(project: str) -> str:
    return f"{project} has no tables. Add some with `assay project register PROJECT SOURCE`."
