"""`assay suggest`."""

import re
import sys
from pathlib import Path
from typing import Any

import click

import assay
from assay.cli import options
from assay.cli.output import progress_bar
from assay.files import check_output, replacing


@click.command(epilog=options.SOURCES_HELP)
@options.sources
@options.output("Write the rules to a file (.yaml) instead.")
@options.switch_off("--no-values", "values", "Leave out lists of values, and limits that come from them.")
@options.reading
def suggest(sources: tuple[str, ...], output: Path | None, **keywords: Any) -> None:
    """Print a rules file that this data passes, as a start for your own."""
    if output:
        check_output(output, (".yaml", ".yml"), sources)
    with progress_bar() as progress:
        rules = assay.suggest(*sources, progress=progress, **keywords)
    if not output:
        print(rules, end="")
        return
    with replacing(output) as aside:
        aside.write_text(rules, encoding="utf-8")
    print(f"Wrote {output}", file=sys.stderr)
    for table, warning, way_out in re.findall(r"(?m)^(?:  (\S.*:)\n)? *# (Warning: .*)\n *# (.*)", rules):
        print(f"{table} {warning} {way_out}".lstrip(), file=sys.stderr)
