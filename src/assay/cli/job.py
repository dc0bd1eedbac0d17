"""`assay job`."""

from collections.abc import Sequence
from pathlib import Path

import click

from assay.cli import options
from assay.cli.job_execute import execute
from assay.cli.runs import OUTPUT_HELP, carry_out
from assay.cli.stored import (
    cell,
    every,
    print_json,
    print_text,
    show_done,
    show_list,
    telling_of_schedules,
    workspace,
    yaml_text,
)


@click.group()
def job() -> None:
    """Store jobs, to run them by name or on a schedule."""


job.add_command(execute)


@job.command()
@click.argument("file", metavar="JOB.yaml", type=options.FILE)
@options.as_json
def add(file: Path, as_json: bool) -> None:
    """Store a job under its name, or replace it. Its rules files are stored with it."""
    from assay.workspace.connect import is_remote

    text = yaml_text(file)
    files = _rules_files(file)
    added = workspace().add_job(text, file.name if is_remote() else str(file.absolute()), files)
    show_done(added, f"Stored the job {added.name}{', with ' if files else ''}{cell([*files])}.", as_json=as_json)


@job.command()
@click.argument("name")
@click.option("--set", "settings", metavar="OPTION=VALUE", multiple=True, help="Set one of its options. Repeatable.")
@options.no_wait
@options.as_json
@options.output(OUTPUT_HELP)
def run(name: str, settings: tuple[str, ...], wait: bool, as_json: bool, output: Sequence[Path]) -> None:
    """Run a stored job, and wait for it. Exits with 1 if it fails."""
    given = options.settings(settings, "OPTION=VALUE")
    carry_out("job", lambda place: place.submit_job(name, given), wait, as_json, output)


@job.command()
@click.argument("name")
@options.as_json
def show(name: str, as_json: bool) -> None:
    """Print a job's YAML."""
    stored = workspace().get_job(name)
    if as_json:
        print_json(stored)
    else:
        print_text(stored.text)


@job.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a job and its schedule. Its runs stay."""
    with telling_of_schedules() as place:
        place.remove_job(name)
    print(f"Removed the job {name}.")


@job.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the jobs."""
    empty = "There are no jobs. Store one with `assay job add JOB.yaml`."
    show_list(every(workspace().list_jobs, "name"), "name updated options", empty, as_json=as_json)


def _rules_files(file: Path) -> dict[str, str]:
    """Returns the text of each rules file that the job names. One that is not here is left for the run to find."""
    from assay.documents import read_document

    root = read_document(file).root
    steps = root["steps"] if isinstance(root, dict) and isinstance(root.get("steps"), list) else []
    names = [step["rules"] for step in steps if isinstance(step, dict) and isinstance(step.get("rules"), str)]
    return {name: yaml_text(path) for name in names if (path := file.parent / Path(name).expanduser()).is_file()}
