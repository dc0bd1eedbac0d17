"""`assay fix`."""

from typing import Any

import click

import assay
from assay.cli import options
from assay.cli.output import progress_bar, show


@click.command(epilog=options.SOURCES_HELP)
@click.argument("source")
@options.output("Where to write the rows: .csv, .xlsx, .parquet or .jsonl. A workbook comes back whole.", required=True)
@options.file("--changes", "Write every change, with its reason.")
@options.rules("Leave alone what this rules file dismisses.")
@options.max_malformed
@options.as_json
@options.privacy
@options.reading
def fix(as_json: bool, **keywords: Any) -> None:
    """Write a copy with the safe suggestions applied."""
    with progress_bar() as progress:
        result = assay.fix(progress=progress, **keywords)
    show(result, as_json=as_json)
