"""`assay diff`."""

from pathlib import Path
from typing import Any

import click

import assay
from assay.api.result import check_reports, errors_in_junit
from assay.cli import options
from assay.cli.output import progress_bar, show, wrote
from assay.files import check_distinct


@click.command(epilog=f"LEFT and RIGHT are sources. {options.SOURCES_HELP}")
@click.argument("left")
@click.argument("right")
@options.as_json
@options.output("Also write a report (.html), JUnit (.xml) or JSON (.json).")
@options.file("--rows", "Write every difference.")
@options.names("--key", "Pair rows by these columns. Default: the declared key, or one that is found.")
@options.names("--ignore", "Leave out these columns, by name or pattern. Repeatable.", multiple=True)
@click.option("--rename", metavar="OLD=NEW", multiple=True, help="The left's OLD is the right's NEW. Repeatable.")
@click.option("--tolerance", metavar="N", default=0.0, help="Take numbers for equal that are at most this far apart.")
@options.where
@options.max_malformed
@click.option("--visible-only", is_flag=True, help="Go on if this login may not see some tables, columns or rows.")
@options.privacy
@options.tables("Only these tables or sheets; LEFT=RIGHT pairs two names. Repeatable.")
@options.layout
@options.engine
def diff(
    left: str, right: str, as_json: bool, output: tuple[Path, ...], rename: tuple[str, ...], **keywords: Any
) -> None:
    """Prove that two tables agree, or show each cell that does not. Exits with 1 if they differ."""
    with errors_in_junit(output, [left, right]):
        check_reports(output, assay.DiffResult.FORMATS, [left, right])
        check_distinct([*output, keywords["rows"]])
        with progress_bar() as progress:
            result = assay.diff(left, right, rename=options.settings(rename, "OLD=NEW"), progress=progress, **keywords)
        result.save(*output)
    show(result, as_json=as_json)
    wrote([*output, *filter(None, [keywords["rows"]])])
    raise SystemExit(0 if result.equal else 1)
