"""Writes rows as JSON records, with the nesting and the literals that their source had."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine
from assay.sources.columns import joined, json_strings
from assay.sources.json.cells import are_valid
from assay.sources.model import Stream
from assay.sources.stored import Stored
from assay.values.buffers import from_numpy, text_buffers, where
from assay.values.counted import as_text


@dataclass(frozen=True)
class _Column:
    name: str
    form: Stored
    values: pa.Array
    """JSON text, or null."""

    def blank(self, depth: int) -> str | None:
        return self.form.blanks[depth] if self.form.blanks else "null"


def write_json(path: Path, rows: Stream, forms: Sequence[Stored], engine: Engine, *, as_array: bool) -> None:
    names, placed = rows.schema.names, {}
    for name, form in zip(names, forms, strict=True):
        own = form if form.path and form.path not in placed else replace(form, path=(name,), blanks=form.blanks[-1:])
        placed[own.path] = own

    def lines(batch: pa.RecordBatch) -> pa.Array:
        columns = [
            _Column(name, form, _values(cells, form, engine))
            for name, form, cells in zip(names, placed.values(), batch.columns, strict=True)
        ]
        return joined(",\n" if as_array else "", _object(columns, 0), "" if as_array else "\n")

    with path.open("wb") as file:
        file.write(b"[" if as_array else b"")
        for number, text in enumerate(engine.map(lines, filter(len, rows.batches))):
            file.write(text_buffers(text)[1][as_array and not number :].data)  # no comma before the first record
        file.write(b"\n]\n" if as_array else b"")


def _values(cells: pa.Array, form: Stored, engine: Engine) -> pa.Array:
    text = as_text(cells)
    if pa.types.is_integer(cells.type) or pa.types.is_decimal(cells.type) or pa.types.is_boolean(cells.type):
        return text
    values = json_strings(text)
    if (is_literal := form.spelt(text, ["number", "non_finite", "float"])).any():
        numbers = pc.replace_substring(text, ",", ".") if form.decimal_comma else text
        values = pc.if_else(from_numpy(is_literal), numbers, values)
    if (is_literal := form.spelt(text, ["boolean"])).any():
        values = pc.if_else(from_numpy(is_literal), pc.ascii_lower(text), values)
    if (is_literal := form.spelt(text, ["array", "nested"])).any():
        is_literal[is_literal.copy()] = are_valid(where(text, is_literal), engine)
        values = pc.if_else(from_numpy(is_literal), text, values)
    return values


def _object(columns: Sequence[_Column], depth: int) -> pa.Array:
    by_key: dict[str, list[_Column]] = {}
    for column in columns:
        by_key.setdefault(column.form.path[depth], []).append(column)
    members = [_member(key, group, depth) for key, group in by_key.items()]
    return joined("{", pc.binary_replace_slice(joined(*members), 0, 1, ""), "}")


def _member(key: str, columns: Sequence[_Column], depth: int) -> pa.Array:
    """`,"key":value`, or nothing. A key may hold a value in some records and an object in others."""
    own = next((column for column in columns if len(column.form.path) == depth + 1), None)
    inner = [column for column in columns if column is not own]
    blank = columns[0].blank(depth)
    if own and not inner:
        return _keyed(key, own.values, blank)
    is_filled = functools.reduce(pc.or_, (column.values.is_valid() for column in inner))
    has_only_nulls = all(column.form.blanks and None not in column.form.blanks[depth + 1 :] for column in inner)
    objects = _object(inner, depth + 1)
    if not own:
        return _keyed(key, objects if has_only_nulls else pc.if_else(is_filled, objects, None), blank)
    # Where a step has filled in both, the members keep their columns' names.
    flat = joined(_keyed(key, own.values, None), *(_keyed(column.name, column.values, None) for column in inner))
    nested = _keyed(key, pc.if_else(is_filled, objects, None), blank)
    return pc.if_else(own.values.is_valid(), flat, nested)


def _keyed(key: str, values: pa.Array, blank: str | None) -> pa.Array:
    values = values.fill_null(blank) if blank else values
    return joined(f",{json.dumps(key, ensure_ascii=False)}:", values).fill_null("")
