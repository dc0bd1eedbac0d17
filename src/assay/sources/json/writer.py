"""Writes rows as JSON records, with the nesting and the literals that their source had."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine
from assay.sources.columns import joined, json_strings
from assay.sources.json.cells import are_valid
from assay.sources.model import Output
from assay.sources.stored import Stored, ambiguity_notes
from assay.values.buffers import from_numpy, text_buffers, where
from assay.values.counted import as_text


@dataclass(frozen=True)
class _Column:
    name: str
    form: Stored
    values: pa.Array
    """Each cell as JSON text, or null where it has no value."""

    def blank(self, depth: int) -> str | None:
        """Returns what stands for no value at this depth of its path, or None if the key is then left out."""
        return self.form.blanks[depth] if self.form.blanks else "null"


def write(output: Output, engine: Engine) -> list[str]:
    """A `.json` file gets one array of records, and any other a record on each line."""
    names = output.rows.schema.names
    forms = _with_distinct_paths(names, output.forms)

    def records(batch: pa.RecordBatch) -> pa.Array:
        columns = zip(names, forms, batch.columns, strict=True)
        return _object([_Column(name, form, _values(cells, form, engine)) for name, form, cells in columns], 0)

    batches = filter(len, output.rows.batches)
    with output.path.open("wb") as file:
        if output.path.name.lower().endswith(".json"):
            file.write(b"[")
            for number, text in enumerate(engine.map(lambda batch: joined(",\n", records(batch)), batches)):
                data = text_buffers(text)[1]
                file.write(data.data if number else data[1:].data)  # no comma stands before the first record
            file.write(b"\n]\n")
        else:
            for text in engine.map(lambda batch: joined(records(batch), "\n"), batches):
                file.write(text_buffers(text)[1].data)
    return ambiguity_notes(names, output.forms)


def _with_distinct_paths(names: Sequence[str], forms: Sequence[Stored]) -> list[Stored]:
    """A column that had no keys in its source, or has those of an earlier column, is written under its own name."""
    by_path: dict[tuple[str, ...], Stored] = {}
    for name, form in zip(names, forms, strict=True):
        if not form.path or form.path in by_path:
            form = replace(form, path=(name,), blanks=form.blanks[-1:])
        by_path[form.path] = form
    return list(by_path.values())


def _values(cells: pa.Array, form: Stored, engine: Engine) -> pa.Array:
    """Spells the cells as JSON. A cell is a string, unless its column held other kinds and it is spelt like one."""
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
    """Returns `,"key":value` or nothing for each row. A key may hold a value in some rows and an object in others."""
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
