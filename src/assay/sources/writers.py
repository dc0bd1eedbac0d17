"""Writes rows to a file, in the format that its name asks for. Text is written exactly as it is."""

import codecs
import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine
from assay.errors import AssayError
from assay.sources.json.writer import write_json
from assay.sources.model import Loaded, Stream
from assay.sources.names import without_compression
from assay.sources.stored import Stored, all_calculated, ambiguity_notes, of_type
from assay.values.buffers import from_numpy, text_buffers
from assay.values.counted import as_text

OTHER_THAN_CSV = (".xlsx", ".parquet", ".jsonl", ".ndjson", ".json")
FORMATS = (".csv", ".tsv", ".csv.gz", ".csv.zst", *OTHER_THAN_CSV)


@dataclass(frozen=True)
class CsvStyle:
    delimiter: str = ","
    byte_order_mark: bool = False
    for_people: bool = False
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    quote: str = '"'
    escape: str = ""
    """Without one, a quote inside quotes is doubled."""
    quote_all: bool = False
    header: bool | None = None
    """None: unless the columns are all from a file that had none."""
    encoding: str = "utf-8"
    is_delimiter_chosen: bool = False
    """Otherwise a .tsv file gets tabs."""

    @classmethod
    def like(cls, source: Loaded) -> "CsvStyle":
        """Keeps a .csv file's delimiter, and any file's semicolons, which go with decimal commas."""
        reading = source.log.reading
        is_kept = reading.delimiter == ";" or without_compression(Path(source.location)).suffix.lower() == ".csv"
        # Excel needs the mark to recognise UTF-8.
        return cls((is_kept and reading.delimiter) or ",", byte_order_mark=reading.encoding not in (None, "utf-8"))


def write_rows(
    path: Path, rows: Stream, engine: Engine, style: CsvStyle | None = None, stored: Mapping[str, Stored] | None = None
) -> list[str]:
    """Write to a path from `files.replacing`, so that the file appears whole or not at all.

    `stored` is from the source's `ReadLog`. The notes name each column that could not be written as it says.
    """
    name, style = path.name.lower(), style or CsvStyle()
    forms = [_form(field, (stored or {}).get(field.name, Stored())) for field in rows.schema]
    header = _header(rows.schema.names, forms, wanted=style.header)
    rows = Stream(rows.schema, all_calculated(rows.batches, forms))
    if name.endswith(".parquet"):
        from assay.sources.parquet.writer import write_parquet

        return write_parquet(path, rows, forms, engine)
    if name.endswith(".xlsx"):
        from assay.sources.workbook.writer import write_workbook

        write_workbook(path, rows, forms, header, engine)
    elif name.endswith((".jsonl", ".ndjson", ".json")):
        write_json(path, rows, forms, engine, as_array=name.endswith(".json"))
    else:
        has_tabs = name.endswith(".tsv") and not style.is_delimiter_chosen
        _write_csv(path, rows, header, engine, replace(style, delimiter="\t") if has_tabs else style)
        return []
    return ambiguity_notes(rows.schema.names, forms)


def _form(field: pa.Field, form: Stored) -> Stored:
    """A column's own type says more than its source can, since a step may have set it."""
    if pa.types.is_string(field.type):
        return form
    return Stored(form.heading, form.path, form.blanks, form.type, of_type(field.type).kinds)


def _header(names: list[str], forms: Sequence[Stored], *, wanted: bool | None) -> list[str] | None:
    headings = [name if form.heading is None else form.heading for name, form in zip(names, forms, strict=True)]
    if wanted is False or (wanted is None and not any(headings)):
        return None
    return headings if any(form.heading for form in forms) else names


def csv_lines(columns: Sequence[pa.Array], style: CsvStyle, end: str = "\n") -> pa.Array:
    fields = [csv_fields(as_text(column), style, is_alone=len(columns) == 1) for column in columns]
    fields[-1] = pc.binary_join_element_wise(fields[-1], end, "")
    return pc.binary_join_element_wise(*fields, style.delimiter)


def _write_csv(path: Path, rows: Stream, header: list[str] | None, engine: Engine, style: CsvStyle) -> None:
    first = [csv_lines([pa.array([name]) for name in header], style)] if header else []
    encoder = codecs.getincrementalencoder(style.encoding)()
    with pa.output_stream(path) as file:
        file.write("\ufeff".encode() if style.byte_order_mark else b"")
        for text in itertools.chain(first, engine.map(lambda batch: csv_lines(batch.columns, style), rows.batches)):
            data = text_buffers(text)[1]
            try:
                file.write(data if style.encoding == "utf-8" else encoder.encode(data.tobytes().decode()))
            except UnicodeEncodeError as error:
                code = ord(error.object[error.start])
                raise AssayError(f"{style.encoding} has no character U+{code:04X}. Write utf-8 instead.") from None


def csv_fields(cells: pa.Array, style: CsvStyle, *, is_alone: bool = False) -> pa.Array:
    """`is_alone` says that each field is the only one on its line."""
    if is_alone:  # an empty line would not be read as a row
        fields = csv_fields(cells, style)
        return pc.if_else(pc.equal(fields, ""), 2 * style.quote, fields)
    text = cells.fill_null("")
    if style.for_people:
        is_formula = pc.match_substring_regex(text, r"^\s*[-+=@]|^[\t\r]")
        is_number = pc.match_substring_regex(text, r"^[-+]?[\d.,]*([eE][-+]?\d+)?%?$")
        text = pc.if_else(pc.and_not(is_formula, is_number), pc.binary_join_element_wise("'", text, ""), text)
    if style.quote_all:
        return pc.if_else(cells.is_valid(), _protected(text, style), "")
    offsets, data = text_buffers(text)
    marks = f"{style.delimiter}{style.quote}{style.escape}\n\r".encode()
    special = np.flatnonzero(functools.reduce(np.logical_or, (data == mark for mark in marks)))
    if not len(special):
        return text
    needs_quotes = np.zeros(len(text), bool)
    needs_quotes[np.searchsorted(offsets, special, side="right") - 1] = True
    mask = from_numpy(needs_quotes)
    return pc.replace_with_mask(text, mask, _protected(text.filter(mask), style))


def _protected(text: pa.Array, style: CsvStyle) -> pa.Array:
    if not style.quote and not style.escape:
        raise AssayError(
            "A cell holds the delimiter or a line break, and so needs a `quote` or an `escape` "
            "(in a Spectrum layout, a TextQualifier such as double)."
        )
    for mark in style.escape + (style.quote or f"{style.delimiter}\n\r"):
        text = pc.replace_substring(text, mark, (style.escape or style.quote) + mark)
    return pc.binary_join_element_wise(style.quote, text, style.quote, "")
