"""`assay source`."""

import click

from assay.cli import options
from assay.cli.stored import every, read_secret, show_done, show_list, telling_of_schedules, workspace

_TABLES_NAMED = 10


@click.group()
def source() -> None:
    """Register folders and databases under a name."""


@source.command()
@click.argument("name")
@click.argument("location")
@click.option("--host", metavar="LABEL", default="", help="The host that IAAdmin's table names start with.")
@click.option("--description", metavar="TEXT", default="", help="What it holds.")
@options.as_json
def add(name: str, location: str, host: str, description: str, as_json: bool) -> None:
    """Register a folder or a database URL. A LOCATION of - is read from standard input."""
    added = workspace().add_source(name, _given(location), host, description)
    show_done(added, f"Registered the {added.kind} {added.location} as {name}.", as_json=as_json)


@source.command("set")
@click.argument("name")
@click.argument("settings", metavar="KEY=VALUE...", nargs=-1, required=True)
@options.as_json
def set_(name: str, settings: tuple[str, ...], as_json: bool) -> None:
    """Change a source's description, host or location."""
    changes = options.settings(settings, "KEY=VALUE")
    if "location" in changes:
        changes["location"] = _given(changes["location"])
    show_done(workspace().set_source(name, changes), f"Changed {name}.", as_json=as_json)


@source.command()
@click.argument("name")
@options.as_json
def test(name: str, as_json: bool) -> None:
    """Connect to a source, and list its tables."""
    from assay.phrases import counted

    tables = workspace().source_tables(name)
    some = ", ".join(tables[:_TABLES_NAMED]) + (", ..." if len(tables) > _TABLES_NAMED else "")
    message = f"{name} answers, with {counted(len(tables), 'table')}"
    show_done(tables, f"{message}: {some}" if tables else message, as_json=as_json)


@source.command()
@click.argument("name")
def remove(name: str) -> None:
    """Forget a source with its tables' settings, and take them out of all projects. Its data is not touched."""
    with telling_of_schedules() as place:
        place.remove_source(name)
    print(f"Removed the source {name}.")


@source.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """List the sources."""
    empty = "There are no sources. Register one with `assay source add NAME LOCATION`."
    show_list(every(workspace().list_sources, "name"), "name kind location host description", empty, as_json=as_json)


def _given(location: str) -> str:
    return read_secret("Location", from_stdin=True) if location == "-" else location
