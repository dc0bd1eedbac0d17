"""Writes rows as delimited text."""

import codecs
import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine
from assay.errors import AssayError
from assay.sources.model import CsvStyle, Output
from assay.values.buffers import from_numpy, text_buffers
from assay.values.counted import as_text


def write(output: Output, engine: Engine) -> list[str]:
    style = output.style
    if output.path.name.lower().endswith(".tsv") and not style.is_delimiter_chosen:
        style = replace(style, delimiter="\t")
    header = [csv_lines([pa.array([name]) for name in output.header], style)] if output.header else []
    body = engine.map(lambda batch: csv_lines(batch.columns, style), output.rows.batches)
    encoder = codecs.getincrementalencoder(style.encoding)()
    with pa.output_stream(output.path) as file:
        if style.byte_order_mark:
            file.write(codecs.BOM_UTF8)
        for lines in itertools.chain(header, body):
            data = text_buffers(lines)[1]
            try:
                file.write(data if style.encoding == "utf-8" else encoder.encode(data.tobytes().decode()))
            except UnicodeEncodeError as error:
                code = ord(error.object[error.start])
                raise AssayError(f"{style.encoding} has no character U+{code:04X}. Write utf-8 instead.") from None
    return []


def csv_lines(columns: Sequence[pa.Array], style: CsvStyle, end: str = "\n") -> pa.Array:
    fields = [csv_fields(as_text(column), style, is_alone=len(columns) == 1) for column in columns]
    fields[-1] = pc.binary_join_element_wise(fields[-1], end, "")
    return pc.binary_join_element_wise(*fields, style.delimiter)


def csv_fields(cells: pa.Array, style: CsvStyle, *, is_alone: bool = False) -> pa.Array:
    """Returns the cells, quoted where they need it. `is_alone` says that each field is the only one on its line."""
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
    """Puts the cells in quotes or, if the style has none, escapes their delimiters and line breaks."""
    if not style.quote and not style.escape:
        raise AssayError(
            "A cell holds the delimiter or a line break, and so needs a `quote` or an `escape` "
            "(in a Spectrum layout, a TextQualifier such as double)."
        )
    for mark in style.escape + (style.quote or f"{style.delimiter}\n\r"):
        text = pc.replace_substring(text, mark, (style.escape or style.quote) + mark)
    return pc.binary_join_element_wise(style.quote, text, style.quote, "")
