"""`assay keys`."""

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
@options.output("Also write a diagram (.html) or the keys (.json).")
@options.privacy
@options.reading
def keys(sources: tuple[str, ...], as_json: bool, output: tuple[Path, ...], **keywords: Any) -> None:
    """Find each table's keys, and the links between tables with their orphans."""
    check_reports(output, assay.KeysResult.FORMATS, sources)
    with progress_bar() as progress:
        result = assay.keys(*sources, progress=progress, **keywords)
    show(result, as_json=as_json, output=output)
