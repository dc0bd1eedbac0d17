"""Writes rows to a file, in the format that its name asks for. Text is written exactly as it is."""

import codecs
import functools
import itertools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine
from assay.engine.table import rebatched
from assay.errors import AssayError
from assay.sources.model import Reading, Stream
from assay.values.buffers import from_numpy, holds, text_buffers
from assay.values.counted import as_text
from assay.values.types import stored_type

OTHER_THAN_CSV = (".xlsx", ".parquet", ".jsonl", ".ndjson", ".json")
FORMATS = (".csv", ".tsv", ".csv.gz", ".csv.zst", *OTHER_THAN_CSV)
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767
_SHORT_NUMBER = re.compile(r"-?(\d{1,15}|(?=.*\.)[\d.]{1,16})(e[-+]\d+)?")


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
    header: bool = True
    encoding: str = "utf-8"

    @classmethod
    def like(cls, reading: Reading) -> "CsvStyle":
        """Keeps semicolons, which go with decimal commas. Excel needs the mark to recognise UTF-8."""
        return cls(";" if reading.delimiter == ";" else ",", byte_order_mark=reading.encoding not in (None, "utf-8"))


def write_rows(path: Path, rows: Stream, engine: Engine, style: CsvStyle | None = None) -> None:
    """Write to a path from `files.replacing`, so that the file appears whole or not at all."""
    name = path.name.lower()
    if name.endswith(".xlsx"):
        _write_workbook(path, rows)
    elif name.endswith(".parquet"):
        _write_parquet(path, rows)
    elif name.endswith((".jsonl", ".ndjson", ".json")):
        _write_json(path, rows, engine, as_array=name.endswith(".json"))
    else:
        style = style or CsvStyle()
        _write_csv(path, rows, engine, replace(style, delimiter="\t") if name.endswith(".tsv") else style)


def _write_csv(path: Path, rows: Stream, engine: Engine, style: CsvStyle) -> None:
    def lines(columns: Iterable[pa.Array]) -> pa.Array:
        fields = [_csv_fields(as_text(column), style) for column in columns]
        if len(fields) == 1:  # an empty line would not be read as a row
            fields[0] = pc.if_else(pc.equal(fields[0], ""), 2 * style.quote, fields[0])
        fields[-1] = pc.binary_join_element_wise(fields[-1], "\n", "")
        return pc.binary_join_element_wise(*fields, style.delimiter)

    header = [lines(pa.array([name]) for name in rows.schema.names)] if style.header else []
    encoder = codecs.getincrementalencoder(style.encoding)()
    with pa.output_stream(path) as file:
        file.write("\ufeff".encode() if style.byte_order_mark else b"")
        for text in itertools.chain(header, engine.map(lambda batch: lines(batch.columns), rows.batches)):
            data = text_buffers(text)[1]
            try:
                file.write(data if style.encoding == "utf-8" else encoder.encode(data.tobytes().decode()))
            except UnicodeEncodeError as error:
                code = ord(error.object[error.start])
                raise AssayError(f"{style.encoding} has no character U+{code:04X}. Write utf-8 instead.") from None


def _csv_fields(cells: pa.Array, style: CsvStyle) -> pa.Array:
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
        raise AssayError("A cell holds the delimiter or a line break, and so needs a `quote` or an `escape`.")
    for mark in style.escape + (style.quote or f"{style.delimiter}\n\r"):
        text = pc.replace_substring(text, mark, (style.escape or style.quote) + mark)
    return pc.binary_join_element_wise(style.quote, text, style.quote, "")


def _write_json(path: Path, rows: Stream, engine: Engine, *, as_array: bool) -> None:
    keys = [
        ("," if at else "{") + json.dumps(name, ensure_ascii=False) + ":" for at, name in enumerate(rows.schema.names)
    ]

    def lines(batch: pa.RecordBatch) -> pa.Array:
        parts = [part for key, column in zip(keys, batch.columns, strict=True) for part in (key, _json_values(column))]
        return pc.binary_join_element_wise(",\n" if as_array else "", *parts, "}" if as_array else "}\n", "")

    with path.open("wb") as file:
        file.write(b"[" if as_array else b"")
        for number, text in enumerate(engine.map(lines, filter(len, rows.batches))):
            file.write(text_buffers(text)[1][as_array and not number :].data)  # no comma before the first record
        file.write(b"\n]\n" if as_array else b"")


def _json_values(column: pa.Array) -> pa.Array:
    text, kind = as_text(column), column.type
    if pa.types.is_floating(kind):  # JSON has no NaN or infinity, so they go as text
        text = pc.if_else(pc.is_finite(column), text, pc.binary_join_element_wise('"', text, '"', ""))
    elif not (pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_boolean(kind)):
        data = text_buffers(text)[1]
        for byte in [ord("\\"), ord('"'), *np.unique(data[data < 32]).tolist()]:
            if holds(text, chr(byte)):
                text = pc.replace_substring(text, chr(byte), json.dumps(chr(byte))[1:-1])
        text = pc.binary_join_element_wise('"', text, '"', "")
    return text.fill_null("null")


def _write_parquet(path: Path, rows: Stream) -> None:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(path, rows.schema, compression="zstd") as writer:
        for batch in rebatched(rows.batches):
            writer.write_batch(batch)


def _write_workbook(path: Path, rows: Stream) -> None:
    import xlsxwriter

    if len(rows.schema) > _SHEET_COLUMNS:
        raise AssayError(f"A sheet holds {_SHEET_COLUMNS:,} columns at most. Write .csv or .parquet instead.")
    with xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for at, name in enumerate(rows.schema.names):
            sheet.write_string(0, at, name)
        written = 1
        for batch in rows.batches:
            if written + len(batch) > _SHEET_ROWS:
                raise AssayError(f"A sheet holds {_SHEET_ROWS - 1:,} rows at most. Write .csv or .parquet instead.")
            for row, cells in enumerate(zip(*map(_sheet_cells, batch.columns), strict=True), written):
                for at, cell in enumerate(cells):
                    if isinstance(cell, float):
                        sheet.write_number(row, at, cell)
                    elif cell:
                        sheet.write_string(row, at, cell)
            written += len(batch)


def _sheet_cells(column: pa.Array) -> list[str | float | None]:
    """Text, but for the typed numbers that a spreadsheet's 15 digits can hold."""
    text = as_text(column)
    if (pc.max(pc.utf8_length(text)).as_py() or 0) > _CELL_CHARACTERS:
        raise AssayError(
            f"A sheet's cell holds {_CELL_CHARACTERS:,} characters at most. Write .csv or .parquet instead."
        )
    cells: list[str | float | None] = text.to_pylist()
    if stored_type(column.type) not in ("integer", "decimal"):
        return cells
    return [float(cell) if isinstance(cell, str) and _SHORT_NUMBER.fullmatch(cell) else cell for cell in cells]
