"""The `assay` command."""

from typing import Annotated

import typer

from assay.cli import profile
from assay.cli.reading import with_reading_options

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(with_reading_options(profile.profile))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"assay {version('assay-dq')}")
        raise typer.Exit


@app.callback()
def _assay(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Learn what is in a file or a database, and which of its cells are wrong."""
