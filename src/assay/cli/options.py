"""The options that commands share. Each arrives under the name of the Python API's keyword."""

import csv
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import click

from assay.errors import AssayError

Command = TypeVar("Command", bound=Callable[..., None])

SOURCES_HELP = """A SOURCE is a file (CSV, xlsx, Parquet, JSON, SQLite, DuckDB), a folder, a pattern, a Delta table, an
s3:// or database URL, a registered source's name, or - for standard input."""
FILE = click.Path(path_type=Path, readable=False)

sources = click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of the summary.")
where = click.option("--where", metavar="SQL", help="Only the rows for which this condition is true.")
max_malformed = click.option(
    "--max-malformed", metavar="N", default=0, help="Leave out up to this many malformed rows instead of stopping."
)
show_sensitive = click.option(
    "--show-sensitive", is_flag=True, help="Do not mask passwords, keys, card numbers, accounts and national ids."
)
memory = click.option(
    "--memory",
    metavar="SIZE",
    help="Spill to disk past this much. Default: 4GB, or less on a small machine.",
)


def settings(given: Sequence[str], form: str) -> dict[str, str]:
    """Splits each setting at its `=`. `form` is how the command's help spells one, such as `KEY=VALUE`."""
    if not all("=" in each for each in given):
        raise AssayError(f"Write each as {form}, and put a value with spaces in quotes.")
    return dict(each.split("=", 1) for each in given)


def output(help_text: str, *, required: bool = False) -> Callable[[Command], Command]:
    return click.option(
        "-o", "--output", type=FILE, metavar="FILE", multiple=True, required=required, help=f"{help_text} Repeatable."
    )


def rules(help_text: str) -> Callable[[Command], Command]:
    return _all_of(
        click.option("--rules", type=FILE, metavar="FILE", multiple=True, help=f"{help_text} Repeatable."),
        click.option(
            "--set",
            "variables",
            metavar="NAME=VALUE",
            multiple=True,
            callback=lambda _context, _option, given: settings(given, "NAME=VALUE"),
            help="Set one of the rules' variables. Repeatable.",
        ),
    )


def file(flag: str, help_text: str) -> Callable[[Command], Command]:
    return click.option(flag, type=FILE, metavar="FILE", help=help_text)


def _all_of(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def switch_off(flag: str, keyword: str, help_text: str) -> Callable[[Command], Command]:
    return click.option(flag, keyword, is_flag=True, flag_value=False, default=True, help=help_text)


def no_wait(command: Command) -> Command:
    return switch_off("--no-wait", "wait", "On a server, only queue the run.")(command)


def privacy(command: Command) -> Command:
    return _all_of(show_sensitive, switch_off("--no-values", "values", "Leave out all cell values."))(command)


def _engine_choice(command: Command) -> Command:
    return _all_of(
        click.option("--engine", metavar="NAME", help="What does the work: duckdb (the default) or spark."),
        click.option("--spark-url", metavar="URL", help="A Spark master, or an sc:// address. Default: local[*]."),
    )(command)


def engine(command: Command) -> Command:
    return _all_of(memory, _engine_choice)(command)


def run_limits(command: Command) -> Command:
    return _all_of(
        click.option(
            "--memory",
            metavar="SIZE",
            callback=_size,
            help="Each run spills to disk past this much. Default: 4GB, or its share of a small machine.",
        ),
        click.option("--time-limit", metavar="SECONDS", type=click.IntRange(1), help="Fail a run that takes longer."),
        _engine_choice,
    )(command)


def _size(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    """Refuses at the start a size that the engine of each run would refuse."""
    if text is not None:
        from assay.engine import Engine, parse_size

        with Engine(parse_size(text)):
            pass
    return text


def sampling(command: Command) -> Command:
    return _all_of(
        click.option("--sample", metavar="KIND", help="sequential,SIZE or every_nth,SIZE,N or random,SIZE."),
        click.option("--seed", metavar="N", type=int, help="Draw the same random sample again."),
    )(command)


def narrowing(command: Command) -> Command:
    return _all_of(where, names("--columns", 'Only these columns. Put a name with a comma in "quotes".'))(command)


def names(flag: str, help_text: str, *, multiple: bool = False) -> Callable[[Command], Command]:
    return click.option(flag, metavar="A,B", multiple=multiple, callback=_names, help=help_text)


def _names(_context: click.Context, _option: click.Parameter, given: str | Sequence[str] | None) -> list[str]:
    lines = given.splitlines() if isinstance(given, str) else given or ()
    return [name.strip() for row in csv.reader(lines, skipinitialspace=True) for name in row]


def reading(command: Command) -> Command:
    return _all_of(tables("Only these tables or sheets. Repeatable."), layout, sampling, engine)(command)


def tables(help_text: str) -> Callable[[Command], Command]:
    return click.option("--table", metavar="PATTERN", multiple=True, help=help_text)


def layout(command: Command) -> Command:
    return _all_of(
        click.option("--delimiter", metavar="CHAR", help="The field separator, or 'tab'."),
        click.option("--encoding", metavar="NAME", help="The text encoding, such as cp1251."),
        click.option("--header-row", metavar="N", type=int, help="The line that holds the column names."),
        switch_off("--no-header", "header", "The file has no column names."),
        click.option("--day-first/--month-first", default=None, help="How to read 01/02/2024."),
        click.option(
            "--latest-year",
            metavar="YEAR",
            type=click.IntRange(1000, 9999),
            help="The last year that two digits stand for: with 2030, 45 is 1945.",
        ),
        click.option("--decimal-comma/--decimal-point", default=None, help="How to read 1,234."),
    )(command)
