"""`assay suggest`."""

import re
import sys
from pathlib import Path
from typing import Any

import click

import assay
from assay.api.result import check_reports
from assay.cli import options
from assay.cli.output import progress_bar, wrote
from assay.files import write_texts


@click.command(epilog=options.SOURCES_HELP)
@options.sources
@options.output("Write the rules to a file (.yaml) instead.")
@options.switch_off("--no-values", "values", "Leave out lists of values, and limits that come from them.")
@options.reading
def suggest(sources: tuple[str, ...], output: tuple[Path, ...], **keywords: Any) -> None:
    """Print a rules file that this data passes, as a start for your own."""
    check_reports(output, (".yaml", ".yml"), sources)
    with progress_bar() as progress:
        rules = assay.suggest(*sources, progress=progress, **keywords)
    if not output:
        print(rules, end="")
        return
    write_texts(dict.fromkeys(output, rules))
    wrote(output)
    for table, warning, way_out in re.findall(r"(?m)^(?:  (\S.*:)\n)? *# (Warning: .*)\n *# (.*)", rules):
        print(f"{table} {warning} {way_out}".lstrip(), file=sys.stderr)
