"""`assay hub`."""

import contextlib
import functools
import operator
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from assay.cli import hub_text, options
from assay.cli.runs import finish, launcher_for
from assay.cli.stored import cell, every, print_json, print_text, show_done, telling_of_schedules, workspace, yaml_text
from assay.errors import AssayError

if TYPE_CHECKING:
    from assay.workspace.hubs.model import HubReading
    from assay.workspace.interface import Workspace
    from assay.workspace.runs.model import Run

_Result = TypeVar("_Result")
_hub = click.argument("name", metavar="HUB")
_VERDICTS = {"s": True, "d": False}
"""Whether each answer to `review --decide` means that the pair is the same."""


def _on_a_pair(command: options.Command) -> options.Command:
    return _hub(click.argument("members", metavar="MEMBER MEMBER", nargs=2)(options.as_json(command)))


@click.group()
def hub() -> None:
    """Keep a master index: members from many systems, matched into entities whose ids last."""


@hub.command(epilog=options.SOURCES_HELP)
@_hub
@click.argument("source", required=False)
@click.option("--system", metavar="CODE", help="The system that the rows come from, such as crm.")
@click.option("--id", "id_column", metavar="COLUMN", help="The column of their ids in that system.")
@click.option("--unl", metavar="DIR", help="Load the UNL files that mpxdata wrote there, instead of a SOURCE.")
@click.option("--readmit", is_flag=True, help="Also load members that were removed for good.")
@click.option("--overwrite", is_flag=True, help="Do not ask if most known members change beyond recognition.")
@options.max_malformed
@options.no_wait
@options.as_json
@options.reading
def load(
    name: str,
    source: str | None,
    system: str | None,
    id_column: str | None,
    unl: str | None,
    readmit: bool,
    overwrite: bool,
    wait: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Add or update members, all or none. The first load makes the hub. A member is named CODE:ID."""
    reading = reading_of(given)
    run = functools.partial(load_or_ask, overwrite=overwrite, as_json=as_json, wait=wait)
    if unl and not (source or system or id_column):
        run(lambda place, confirmed: place.bulk_load_hub(name, unl, reading, readmit, confirmed))
    elif source and system and id_column and not unl:
        with _as_a_location(source) as location:
            run(lambda place, confirmed: place.load_hub(name, location, system, id_column, reading, readmit, confirmed))
    else:
        raise AssayError("Give a SOURCE with --system CODE and --id COLUMN, or else only --unl DIR.")


@hub.command()
@_hub
@click.option(
    "-o",
    "--output",
    "outputs",
    metavar="FILE",
    required=True,
    multiple=True,
    help="A .csv, .parquet, .xlsx or .json file. Repeatable.",
)
@click.option("--golden", is_flag=True, help="Write one golden record for each entity.")
@options.no_wait
@options.as_json
@options.engine
def export(name: str, outputs: tuple[str, ...], golden: bool, wait: bool, as_json: bool, **given: Any) -> None:
    """Write each member with its entity_id and system. Nothing is masked."""
    if len(set(map(os.path.normpath, outputs))) < len(outputs):
        raise AssayError("-o names the same file twice. Give each output a name of its own.")
    for output in outputs:
        carry_out(operator.methodcaller("export_hub", name, output, golden, reading_of(given)), as_json, wait)


@hub.command()
@_hub
@click.argument("terms", metavar="FIELD=VALUE...", nargs=-1, required=True)
@click.option("--limit", metavar="N", default=10, help="At most this many entities. Default: 10.")
@options.show_sensitive
@options.as_json
def search(name: str, terms: tuple[str, ...], limit: int, show_sensitive: bool, as_json: bool) -> None:
    """List the entities that fit some values, best first. Any of the fields will do, and they may be misspelt."""
    values = {}
    for term in terms:
        field, equals, value = term.partition("=")
        if not equals or field.strip() in values:
            raise AssayError("Write each field once, as FIELD=VALUE. Put quotes around a value that has spaces.")
        values[field.strip()] = value
    _show(workspace().search_hub(name, values, limit, show_sensitive), hub_text.print_hits, as_json)


@hub.command()
@_hub
@click.argument("entity", required=False)
@options.show_sensitive
@options.as_json
def show(name: str, entity: str | None, show_sensitive: bool, as_json: bool) -> None:
    """Show an ENTITY, by its id or a member, with its golden record and history; or else the hub itself."""
    if entity is None:
        _show(workspace().get_hub(name), hub_text.print_hub, as_json)
    else:
        found = workspace().get_entity(name, entity, show_sensitive)
        _show(found, functools.partial(hub_text.print_entity, asked=entity), as_json)


@hub.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the hubs."""
    _show(list(every(workspace().list_hubs, "name")), hub_text.print_hubs, as_json)


@hub.command()
@_hub
@click.option("--limit", metavar="N", default=10, help="At most this many pairs. Default: 10.")
@click.option("--after", metavar="ID", default=0, help="Start after this pair.")
@click.option("--decide", is_flag=True, help="Go through the pairs, and ask for a verdict on each.")
@options.show_sensitive
@options.as_json
def review(name: str, limit: int, after: int, decide: bool, show_sensitive: bool, as_json: bool) -> None:
    """List the doubtful pairs that no steward has decided, with their evidence."""
    place = workspace()
    if decide and as_json:
        raise AssayError("--decide does not go with --json. Scripts use `assay hub link` and `assay hub unlink`.")
    if not decide:
        _show(place.list_doubts(name, after, limit, show_sensitive), hub_text.print_doubts, as_json)
        return
    answers = click.Choice(list("sdnq"), case_sensitive=False)
    # Pairs are fetched one at a time, since a verdict may settle others too.
    while doubts := place.list_doubts(name, after, 1, show_sensitive):
        [doubt] = doubts
        hub_text.print_doubts(doubts)
        answer = click.prompt("(s)ame, (d)ifferent, (n)ext or (q)uit", type=answers, show_choices=False)
        if answer == "q":
            return
        if answer in _VERDICTS:
            try:
                ruling = place.decide_pair(name, doubt.left.name, doubt.right.name, _VERDICTS[answer])
                print(cell(hub_text.of_ruling(ruling)))
            except AssayError as error:
                print(cell(error), file=sys.stderr)
        print()
        after = doubt.id
    print("No more pairs are in doubt.")


@hub.command()
@_on_a_pair
def link(name: str, members: tuple[str, str], as_json: bool) -> None:
    """Decide that two members are one entity. It outlasts loads and refits."""
    ruling = workspace().decide_pair(name, *members, True)
    show_done(ruling, hub_text.of_ruling(ruling), as_json=as_json)


@hub.command()
@_on_a_pair
def unlink(name: str, members: tuple[str, str], as_json: bool) -> None:
    """Decide that two members are different entities. It outlasts loads and refits."""
    ruling = workspace().decide_pair(name, *members, False)
    show_done(ruling, hub_text.of_ruling(ruling), as_json=as_json)


@hub.command()
@_on_a_pair
def withdraw(name: str, members: tuple[str, str], as_json: bool) -> None:
    """Take back the decision on two members, and leave them to the model."""
    ruling = workspace().withdraw_decision(name, *members)
    show_done(ruling, hub_text.of_ruling(ruling), as_json=as_json)


@hub.command()
@_hub
@options.as_json
def decisions(name: str, as_json: bool) -> None:
    """List the stewards' decisions that stand."""
    _show(list(every(workspace().list_decisions, "id", name=name)), hub_text.print_decisions, as_json)


@hub.command()
@_hub
@click.argument("members", metavar="MEMBER...", nargs=-1, required=True)
@options.as_json
def remove(name: str, members: tuple[str, ...], as_json: bool) -> None:
    """Remove members for good. Their values leave the hub's files, and later loads leave them out."""
    removal = workspace().remove_members(name, list(members))
    message = f"Removed {', '.join(removal.members)}." if removal.members else "They had been removed before."
    show_done(removal, message, as_json=as_json)


@hub.command()
@_hub
@options.file("--set", "Match all members afresh with this model, which loads then keep.")
@click.option("--refit", is_flag=True, help="Match all members afresh with a model fitted to them.")
@options.no_wait
@options.as_json
@options.engine
def model(name: str, set: Path | None, refit: bool, wait: bool, as_json: bool, **given: Any) -> None:
    """Print the hub's model, replace it, or fit it again."""
    if set and refit:
        raise AssayError("Give --set or --refit, and not both.")
    if set or refit:
        text = yaml_text(set) if set else None
        file_name = set.name if set else ""
        carry_out(lambda place: place.set_hub_model(name, text, file_name, reading_of(given)), as_json, wait)
    elif as_json:
        print_json(workspace().get_hub_model(name))
    else:
        print_text(workspace().get_hub_model(name).text)


@hub.command()
@_hub
@click.option("--yes", is_flag=True, help="Do not ask.")
@options.as_json
def delete(name: str, yes: bool, as_json: bool) -> None:
    """Delete a hub, with its members, ids, decisions and history."""
    if not yes and not (sys.stdin.isatty() and click.confirm(f"Delete the hub {cell(name)} for good?", err=True)):
        raise AssayError("Nothing was deleted. It cannot be undone, so confirm it with --yes.")
    with telling_of_schedules() as place:
        place.delete_hub(name)
    show_done({"name": name}, f"Deleted the hub {name}.", as_json=as_json)


@hub.command()
@click.argument("source")
@click.option("--system", metavar="CODE", help="For srcCode. Default: the file's name.")
@click.option("--id", "id_column", metavar="COLUMN", help="The column of the ids. Default: the likeliest.")
@options.as_json
@options.reading
def template(source: str, system: str | None, id_column: str | None, as_json: bool, **given: Any) -> None:
    """Print an mpxdata job template for a delimited file."""
    from assay.compat.mpxdata.template import template_for

    run, result = _ended(lambda place: place.describe_extract(source, reading_of(given)))
    _stop_if_failed(run, result)
    text = template_for(result["layout"], system, id_column)
    if as_json:
        print_json({"text": text})
    else:
        print_text(text)


def _show(result: _Result, print_for_people: Callable[[_Result], None], as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print_for_people(result)


def reading_of(given: dict[str, Any]) -> "HubReading":
    from assay.workspace.hubs.model import HubReading

    return HubReading(**{**given, "table": list(given.get("table", ()))})


class _NeedsOverwriteError(AssayError):
    """The load would change most of its known members beyond recognition."""


def load_or_ask(
    submit: Callable[["Workspace", bool], "Run"], overwrite: bool, as_json: bool, wait: bool = True
) -> None:
    """Runs a load. If it needs `overwrite`, a user at a terminal is asked, and it is run again.

    `submit` queues the load, given the workspace and whether to overwrite.
    """
    try:
        carry_out(lambda place: submit(place, overwrite), as_json, wait)
    except _NeedsOverwriteError as refusal:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        if not click.confirm(f"{cell(refusal)}\nOverwrite them?", err=True):
            raise AssayError("Nothing was changed.") from None
        carry_out(lambda place: submit(place, True), as_json, wait)


def carry_out(submit: Callable[["Workspace"], "Run"], as_json: bool, wait: bool = True) -> None:
    """Queues a run with `submit`, waits for it unless told not to, and prints what it did."""
    if not wait:
        from assay.workspace.connect import is_remote

        if not is_remote():
            raise AssayError("--no-wait needs a server in ASSAY_URL.")
        queued = submit(workspace())
        show_done(queued, f"Queued run {queued.id}.", as_json=as_json)
        return
    run, result = _ended(submit)
    if as_json:
        print_json({**vars(run), "result": result or None})
    _stop_if_failed(run, result)
    for source in result["sources"]:
        for note in source["notes"]:
            print(cell(note), file=sys.stderr)
    if not as_json:
        print(cell(f"Run {run.id}: {result['results'][0]['summary']}"))


def _ended(submit: Callable[["Workspace"], "Run"]) -> tuple["Run", dict[str, Any]]:
    """Runs to the end, and returns the run and its result. A run that refused its input raises, for exit status 2."""
    with launcher_for("hub") as launcher:
        place = workspace()
        run = finish(place, submit(place), launcher)
    result = place.run_result(run.id) if run.records else {}
    if result.get("needs_overwrite"):
        raise _NeedsOverwriteError(run.error)
    if result.get("is_refused"):
        raise AssayError(run.error)
    return run, result


def _stop_if_failed(run: "Run", result: dict[str, Any]) -> None:
    if run.status != "succeeded":
        summary = f" {result['results'][0]['summary']}" if result else ""
        print(cell(f"Run {run.id} {run.status}. {run.error or ''}{summary}".strip()), file=sys.stderr)
        raise SystemExit(1)


@contextlib.contextmanager
def _as_a_location(source: str) -> Iterator[str]:
    """Copies standard input to a file if that is the source, since the run's own process cannot read it."""
    from assay.workspace.connect import is_remote

    if source != "-" or is_remote():
        yield source
        return
    from assay.leftovers import Journal
    from assay.shortages import spilling

    with Journal() as journal:
        path = journal.scratch / "stdin"
        with spilling(), path.open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        yield str(path)
