"""`assay profile`."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import assay
from assay.cli.output import AsJson, NoValues, ShowSensitive, progress_bar, show
from assay.cli.reading import Sources
from assay.files import check_output

if TYPE_CHECKING:
    from assay.api.reading import Reading


def profile(
    reading: "Reading",
    sources: Sources,
    as_json: AsJson = False,
    output: Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Also write .html or .json.")] = None,
    columns: Annotated[
        str | None, Option(metavar="A,B", help="Only these columns. Quote a name that holds a comma.")
    ] = None,
    top: Annotated[int, Option(metavar="N", help="How many values and patterns to list.")] = 10,
    no_classes: Annotated[bool, Option("--no-classes", help="Do not report data classes.")] = False,
    show_sensitive: ShowSensitive = False,
    no_values: NoValues = False,
) -> None:
    """Describe every column: its type, class, counts, statistics and patterns."""
    if output:
        check_output(output, assay.ProfileResult.FORMATS, sources)
    with progress_bar() as reading["progress"]:
        result = assay.profile(
            *sources,
            columns=[name.strip() for name in next(csv.reader([columns], skipinitialspace=True))] if columns else None,
            top=top,
            classes=not no_classes,
            values=not no_values,
            show_sensitive=show_sensitive,
            **reading,
        )
    show(result, as_json=as_json, output=output)
