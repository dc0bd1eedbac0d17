"""The options that every command which reads a SOURCE shares."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from assay.api.reading import Reading

Sources = Annotated[
    list[str],
    Argument(
        metavar="SOURCE...",
        help="A file (CSV, xlsx, Parquet, JSON, SQLite, DuckDB), folder, pattern, Delta table, database URL, or -.",
    ),
]


def _reading(
    table: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Only these tables or sheets. Repeatable.")
    ] = None,
    delimiter: Annotated[str | None, Option(metavar="CHAR", help="The field separator, or 'tab'.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1251.")] = None,
    header_row: Annotated[int | None, Option(metavar="N", help="The line that holds the column names.")] = None,
    no_header: Annotated[bool, Option("--no-header", help="The file has no column names.")] = False,
    day_first: Annotated[bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")] = None,
    decimal_comma: Annotated[bool | None, Option("--decimal-comma/--decimal-point", help="How to read 1,234.")] = None,
    sample: Annotated[
        str | None,
        Option(metavar="KIND", help="Read only a sample: sequential,SIZE or every_nth,SIZE,N or random,SIZE."),
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Draw the same random sample again.")] = None,
    memory: Annotated[str | None, Option(metavar="SIZE", help="Spill to disk past this much. Default: 4GB.")] = None,
) -> "Reading":
    return {
        "table": table,
        "delimiter": delimiter,
        "encoding": encoding,
        "header_row": header_row,
        "header": not no_header,
        "day_first": day_first,
        "decimal_comma": decimal_comma,
        "sample": sample,
        "seed": seed,
        "memory": memory,
    }


def with_reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options above, gathered in its first parameter, `reading`."""
    shared = inspect.signature(_reading).parameters
    own = list(inspect.signature(command).parameters.values())[1:]

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        command(_reading(**{name: arguments.pop(name) for name in shared}), **arguments)

    parameters = [*own, *shared.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
