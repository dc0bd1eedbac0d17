"""Writes rows as Parquet, with the types that their source had wherever every value comes back exactly."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet

from assay.engine import Engine
from assay.engine.table import rebatched
from assay.sources.columns import is_plain, joined, plain_batch, plain_schema
from assay.sources.model import Output
from assay.sources.stored import Stored, holds_bytes
from assay.values.buffers import text_buffers, text_from_buffers

Leaf = tuple[tuple[str, ...], pa.Array]
_TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_SAME_IN_PARQUET = (pa.large_string(), pa.string_view())


def write(output: Output, engine: Engine) -> list[str]:
    """Returns a note for each column that is not written as its source had it."""
    rows = output.rows
    wanted = _types_to_restore(rows.schema, output.forms)
    notes = []
    if wanted:  # a file's types are settled before its first row
        table = engine.local.store(rows.schema, rows.batches)
        rows = replace(rows, batches=table.batches())
        for name, kind in list(wanted.items()):
            if not all(_comes_back(batch, kind) for batch in table.batches([name])):
                del wanted[name]
                notes.append(f"{name!r} was {kind} in the source, and is written as text.")
    paths = _paths(rows.schema.names, output.forms)
    emptied: set[str] = set()

    def restored(batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [_typed(batch[name], wanted[name]) if name in wanted else batch[name] for name in batch.schema.names]
        return pa.record_batch(_nested(list(zip(paths, columns, strict=True)), 0, emptied))

    schema = restored(pa.RecordBatch.from_pylist([], rows.schema)).schema
    with pyarrow.parquet.ParquetWriter(output.path, schema, compression="zstd") as writer:
        for batch in rebatched(rows.batches):
            writer.write_batch(restored(batch))
    return notes + [f"{name!r} is written as null where all its fields are null." for name in sorted(emptied)]


def _types_to_restore(schema: pa.Schema, forms: Sequence[Stored]) -> dict[str, pa.DataType]:
    """Returns the source's type for each column that reading made plain, and that no step has retyped since."""
    types = {}
    for field, form in zip(schema, forms, strict=True):
        if form.type is None or is_plain(form.type) or form.type in _SAME_IN_PARQUET:
            continue
        if plain_schema(pa.schema([("", form.type)])).types == [field.type]:
            types[field.name] = _storable(form.type)
    return types


def _storable(kind: pa.DataType, *, is_inside: bool = False) -> pa.DataType:
    """Returns the nearest type that Arrow can parse from JSON and write to Parquet. Polars uses several others."""
    if pa.types.is_dictionary(kind):
        values = _storable(kind.value_type, is_inside=True)
        # The order of the categories was lost in reading, so they must not claim to have one.
        return values if is_inside else pa.dictionary(kind.index_type, values)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(kind.value_field.with_type(_storable(kind.value_type, is_inside=True)))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_storable(field.type, is_inside=True)) for field in kind])
    return pa.string() if kind in _SAME_IN_PARQUET else kind


def _paths(names: Sequence[str], forms: Sequence[Stored]) -> list[tuple[str, ...]]:
    """Returns each column's place among the structs. All stay flat if a step has given one of them a struct's name."""
    paths = [
        form.path if form.type is not None and form.path else (name,) for name, form in zip(names, forms, strict=True)
    ]
    structs = {path[:length] for path in paths for length in range(1, len(path))}
    return paths if len(set(paths) - structs) == len(paths) else [(name,) for name in names]


def _nested(leaves: Sequence[Leaf], depth: int, emptied: set[str]) -> dict[str, pa.Array]:
    """Gathers columns into structs. Those that are null in some row for lack of any value are added to `emptied`."""
    groups: dict[str, list[Leaf]] = {}
    for path, values in leaves:
        groups.setdefault(path[depth], []).append((path, values))
    columns = {}
    for name, group in groups.items():
        path, columns[name] = group[0]
        if len(path) > depth + 1:
            fields = _nested(group, depth + 1, emptied)
            is_null = functools.reduce(pc.and_, (values.is_null() for values in fields.values()))
            columns[name] = pa.StructArray.from_arrays(list(fields.values()), list(fields), mask=is_null)
            if is_null.true_count:
                emptied.add(".".join(path[: depth + 1]))
    return columns


def _comes_back(column: pa.RecordBatch, kind: pa.DataType) -> bool:
    """Whether the cells can be given this type, and would then be read as the same text."""
    try:
        typed = pa.record_batch([_typed(column[0], kind)], ["typed"])
        typed.validate(full=True)
    except (pa.ArrowException, ValueError):
        return False
    return not pa.types.is_string(column[0].type) or bool(plain_batch(typed, column.schema).equals(column))


def _typed(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    """Gives plain cells their source's type again. It is the reverse of `plain_batch`."""
    if cells.null_count == len(cells) and not pa.types.is_union(kind) and kind != pa.month_day_nano_interval():
        return pa.nulls(len(cells), kind)
    if isinstance(kind, pa.BaseExtensionType):
        cells = pc.replace_substring(cells, "-", "") if kind == pa.uuid() else cells
        return pa.ExtensionArray.from_storage(kind, _typed(cells, kind.storage_type))
    if pa.types.is_dictionary(kind):
        return _typed(cells, kind.value_type).dictionary_encode().cast(kind)
    if pa.types.is_nested(kind):
        lines = text_buffers(joined('{"v":', cells.fill_null("null"), "}\n"))[1]
        return pyarrow.json.read_json(
            pa.BufferReader(pa.py_buffer(lines)),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
            pyarrow.json.ParseOptions(pa.schema([("v", kind)]), unexpected_field_behavior="error"),
        )["v"].combine_chunks()
    if pa.types.is_duration(kind):
        seconds = pc.utf8_slice_codeunits(cells, 2, -1).cast(pa.decimal256(30, 9))
        return pc.multiply(seconds, _TICKS[kind.unit]).cast(pa.int64()).view(kind)
    if holds_bytes(kind):
        offsets, data = text_buffers(cells.fill_null(""))
        if len(raw := bytes.fromhex(data.tobytes().decode())) * 2 != len(data):
            raise ValueError("not hexadecimal")
        return pc.if_else(cells.is_valid(), text_from_buffers(offsets // 2, raw).view(pa.binary()), None).cast(kind)
    return cells.cast(kind)
