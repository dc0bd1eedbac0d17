"""Writes rows to a file, in the format that its name asks for. Text is written exactly as it is."""

import pkgutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from assay.engine import Engine
from assay.sources import formats
from assay.sources.model import CsvStyle, Output, Stream
from assay.sources.stored import Stored, all_calculated, form_of

__all__ = ["FORMATS", "CsvStyle", "write_rows"]

FORMATS = tuple(suffix for format in formats.ALL for suffix in format.output_suffixes)


def write_rows(
    path: Path, rows: Stream, engine: Engine, style: CsvStyle | None = None, stored: Mapping[str, Stored] | None = None
) -> list[str]:
    """Writes the rows, and returns a note for each column that could not be written as its source stored it.

    Give it a path from `files.replacing`, so that the file appears whole or not at all. `stored` comes from the
    source's `ReadLog`.
    """
    style = style or CsvStyle()
    stored = stored or {}
    forms = [form_of(field, stored.get(field.name, Stored())) for field in rows.schema]
    header = _header(rows.schema.names, forms, wanted=style.header)
    output = Output(path, Stream(rows.schema, all_calculated(rows.batches, forms)), forms, header, style)
    write = pkgutil.resolve_name(f"{formats.of_output(path).writer}:write")
    notes: list[str] = write(output, engine)
    return notes


def _header(names: list[str], forms: Sequence[Stored], *, wanted: bool | None) -> list[str] | None:
    headings = [name if form.heading is None else form.heading for name, form in zip(names, forms, strict=True)]
    if wanted is False or (wanted is None and not any(headings)):
        return None
    return headings if any(form.heading for form in forms) else names
