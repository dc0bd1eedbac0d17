"""`assay match`."""

import re
from typing import Any

import click

import assay
from assay.cli import options
from assay.cli.output import progress_bar, show


def _pairs(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> list[tuple[int, int]]:
    pairs = []
    for text in given:
        if not (found := re.fullmatch(r" *(\d{1,18}) *, *(\d{1,18}) *", text)):
            raise click.BadParameter(f"It takes two row numbers, such as 17,240; not {text!r}.")
        pairs.append((int(found[1]), int(found[2])))
    return pairs


@click.command(epilog=options.SOURCES_HELP)
@options.sources
@options.output("Where to write the rows, each with its entity_id: .csv, .xlsx, .parquet or .jsonl.")
@options.file("--golden", "Write one record for each entity.")
@options.file("--review", "Write the doubtful pairs, side by side.")
@options.file("--report", "Write a report (.html) or the result (.json).")
@options.file("--save-model", "Write the model, to edit and use again: .yaml.")
@options.file("--model", "Use this model instead of learning one.")
@click.option("--ignore", metavar="COLUMN", multiple=True, help="Do not compare this column. Repeatable.")
@click.option(
    "--explain", metavar="ROW,ROW", multiple=True, callback=_pairs, help="Show why two rows match or not. Repeatable."
)
@options.max_malformed
@options.as_json
@options.privacy
@options.reading
def match(sources: tuple[str, ...], as_json: bool, **keywords: Any) -> None:
    """Find the rows that are about the same person, organisation or place."""
    with progress_bar() as progress:
        result = assay.match(*sources, progress=progress, **keywords)
    show(result, as_json=as_json)
