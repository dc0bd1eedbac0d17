"""`assay suggest`."""

import sys
from pathlib import Path
from typing import Any

import click

import assay
from assay.api.result import check_reports
from assay.cli import options
from assay.cli.output import progress_bar, wrote
from assay.report.text import visible


@click.command(epilog=options.SOURCES_HELP)
@options.sources
@options.output("Write the rules to a file (.yaml) instead.")
@options.switch_off("--no-values", "values", "Leave out lists of values, and limits that come from them.")
@options.reading
def suggest(sources: tuple[str, ...], output: tuple[Path, ...], **keywords: Any) -> None:
    """Print a rules file that this data passes, as a start for your own."""
    check_reports(output, assay.SuggestResult.FORMATS, sources)
    with progress_bar() as progress:
        rules = assay.suggest(*sources, progress=progress, **keywords)
    if not output:
        print(rules, end="")
        return
    rules.save(*output)
    wrote(output)
    for each in rules.tables:
        if each.warning:
            prefix = f"{visible(each.table)}: " if len(rules.tables) > 1 else ""
            print(prefix + " ".join(each.warning), file=sys.stderr)
