"""`assay profile`."""

from pathlib import Path
from typing import Any

import click

import assay
from assay.api.result import check_reports
from assay.cli import options
from assay.cli.output import progress_bar, show


@click.command(epilog=options.SOURCES_HELP)
@options.sources
@options.as_json
@options.output("Also write a report (.html) or the profile (.json).")
@options.narrowing
@click.option("--top", metavar="N", default=10, help="How many values and patterns to list. Default: 10.")
@options.switch_off("--no-classes", "classes", "Do not report data classes.")
@options.privacy
@options.reading
def profile(sources: tuple[str, ...], as_json: bool, output: tuple[Path, ...], **keywords: Any) -> None:
    """Describe every column: its type, class, counts, statistics and patterns."""
    check_reports(output, assay.ProfileResult.FORMATS, sources)
    with progress_bar() as progress:
        result = assay.profile(*sources, progress=progress, **keywords)
    show(result, as_json=as_json, output=output)
