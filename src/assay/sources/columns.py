"""Turns any Arrow types into the few that a `Table` holds."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine.variants import variant_json
from assay.errors import AssayError
from assay.sources.model import Stream
from assay.sources.names import unique_names
from assay.sources.stored import Stored, holds_bytes, of_type
from assay.values.buffers import as_numpy, from_numpy, holds, text_buffers, text_from_buffers
from assay.values.counted import as_text

_CONTROLS = {chr(code): f"\\u{code:04x}" for code in range(32)} | dict(
    zip("\b\f\n\r\t", [r"\b", r"\f", r"\n", r"\r", r"\t"], strict=True)
)
_TICK_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def plain_stream(stream: Stream) -> Stream:
    """Structs become dotted columns. The rest become text: JSON if nested, hexadecimal if bytes, or ISO 8601."""
    if all(is_plain(field.type) for field in stream.schema):
        return stream
    schema = plain_schema(stream.schema)
    return Stream(schema, (plain_batch(batch, schema) for batch in stream.batches))


def plain_schema(schema: pa.Schema) -> pa.Schema:
    columns = (column for field in schema for column in _flattened(field.name, pa.nulls(0, field.type)))
    return pa.schema([(name, values.type) for name, values in columns])


def plain_fields(declared: pa.Schema) -> pa.Schema:
    """Returns the `plain_schema`, under the names that a table's columns get."""
    schema = plain_schema(declared)
    return pa.schema(zip(unique_names(schema.names), schema.types, strict=True))


def plain_batch(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """`schema` is the batch's `plain_schema`, under any names."""
    return pa.record_batch([values for column in batch.columns for _, values in _flattened("", column)], schema=schema)


def stored_forms(schema: pa.Schema) -> dict[str, Stored]:
    """Returns what `plain_schema` leaves out, under the names that the table's columns get."""

    def leaves(fields: Iterable[pa.Field], above: tuple[str, ...]) -> Iterator[Stored]:
        for field in fields:
            kind = _decoded(pa.nulls(0, field.type)).type
            if pa.types.is_struct(kind) and kind.num_fields:
                yield from leaves(kind, (*above, field.name))
            else:
                yield replace(of_type(field.type), path=(*above, field.name))

    forms = list(leaves(schema, ()))
    return dict(zip(unique_names(".".join(form.path) for form in forms), forms, strict=True))


def is_plain(kind: pa.DataType) -> bool:
    """Whether a `Table` can hold this type as it is."""
    return bool(
        pa.types.is_string(kind)
        or pa.types.is_boolean(kind)
        or pa.types.is_integer(kind)
        or pa.types.is_float32(kind)
        or pa.types.is_float64(kind)
        or ((pa.types.is_decimal128(kind) or pa.types.is_decimal256(kind)) and kind.scale >= 0)
        or pa.types.is_date32(kind)
        or pa.types.is_time(kind)
        or pa.types.is_timestamp(kind)
    )


def plain_column(values: pa.Array) -> pa.Array:
    """Returns the values in a type that a `Table` holds. Here a struct stays one column, of JSON."""
    values = _decoded(values)
    return _json(values) if pa.types.is_nested(values.type) else _simple(values)


def _flattened(name: str, values: pa.Array) -> Iterator[tuple[str, pa.Array]]:
    values = _decoded(values)
    if pa.types.is_struct(values.type) and values.type.num_fields:
        for field, child in zip(values.type, values.flatten(), strict=True):
            yield from _flattened(f"{name}.{field.name}", child)
    else:
        yield name, plain_column(values)


def _decoded(values: pa.Array) -> pa.Array:
    """Returns the same values without the outermost encodings and wrappers."""
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return pc.replace_substring_regex(_hex(values.storage), "^(.{8})(.{4})(.{4})(.{4})", r"\1-\2-\3-\4-")
        return values.storage.cast(pa.bool_()) if kind.extension_name == "arrow.bool8" else _decoded(values.storage)
    if pa.types.is_dictionary(kind):
        return _decoded(values.dictionary).take(values.indices)
    if pa.types.is_run_end_encoded(kind):
        rows = np.arange(values.offset, values.offset + len(values))
        return _decoded(values.values).take(from_numpy(np.searchsorted(as_numpy(values.run_ends), rows, "right")))
    if _is_variant(kind):
        return _unquoted(_variant_json(values, values.field("metadata")))
    if pa.types.is_union(kind):
        return pa.array([None if value is None else str(value) for value in values.to_pylist()], pa.string())
    if pa.types.is_string_view(kind) or pa.types.is_large_string(kind) or pa.types.is_null(kind):
        return values.cast(pa.string())
    return values.cast(pa.binary()) if pa.types.is_binary_view(kind) else values


def _simple(values: pa.Array) -> pa.Array:
    kind = values.type
    if is_plain(kind):
        return values
    if pa.types.is_float16(kind):
        return values.cast(pa.float32())
    if pa.types.is_decimal(kind):
        digits = kind.precision - min(kind.scale, 0)
        return values.cast((pa.decimal128 if digits <= 38 else pa.decimal256)(digits, max(kind.scale, 0)))
    if pa.types.is_date64(kind):
        return values.cast(pa.date32(), safe=False)
    if pa.types.is_duration(kind):
        return joined("PT", _seconds(values.view(pa.int64()), kind.unit), "S")
    if kind == pa.month_day_nano_interval():
        return _interval(values)
    if holds_bytes(kind):
        return _hex(values)
    raise AssayError(f"Columns of the type {kind} cannot be read. Convert them to text.")


def joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _with_nulls_of(values: pa.Array, text: pa.Array | str) -> pa.Array:
    return pc.if_else(values.is_valid(), text, None)


def _hex(values: pa.Array) -> pa.Array:
    offsets, data = text_buffers(values.cast(pa.binary()))
    return _with_nulls_of(values, text_from_buffers(offsets * 2, data.data.hex().encode()))


def _seconds(ticks: pa.Array, unit: str) -> pa.Array:
    """Spells ticks as seconds, without needless zeros: 1500 milliseconds are `1.5`."""
    if not (digits := _TICK_DIGITS[unit]):
        return ticks.cast(pa.string())
    padded = pc.utf8_zero_fill(ticks.cast(pa.string()), digits + 2)
    pointed = pc.binary_replace_slice(padded, -digits, -digits, ".")
    return pc.replace_substring_regex(pc.utf8_rtrim(pc.utf8_rtrim(pointed, "0"), "."), r"^0(\d)", r"\1")


def _interval(values: pa.Array) -> pa.Array:
    parts = np.frombuffer(values.buffers()[1] or b"", "i4,i4,i8", len(values), values.offset * 16)
    months, days = (from_numpy(parts[name]).cast(pa.string()) for name in ("f0", "f1"))
    return _with_nulls_of(values, joined("P", months, "M", days, "DT", _seconds(from_numpy(parts["f2"]), "ns"), "S"))


def _json(values: pa.Array) -> pa.Array:
    """Spells values as compact JSON. A null stays null."""
    if _is_variant(values.type):
        return _variant_json(values, values.field("metadata"))
    values = _decoded(values)
    kind = values.type
    if pa.types.is_struct(kind):
        names = json_strings(pa.array([field.name for field in kind], pa.string())).to_pylist()
        members = [joined(name, ":", _member(child)) for name, child in zip(names, values.flatten(), strict=True)]
        inside = pc.binary_join_element_wise(*members, ",") if members else ""
        return _with_nulls_of(values, joined("{", inside, "}"))
    if pa.types.is_map(kind):
        offsets = as_numpy(values.offsets) if len(values) else np.zeros(1, np.int32)
        entries = values.values[offsets[0] : offsets[-1]]
        values = pa.ListArray.from_arrays(from_numpy(offsets - offsets[0]), entries, mask=values.is_null())
        keys, items = values.flatten().flatten()
        keys = _decoded(keys)
        keys = _json(keys) if pa.types.is_nested(keys.type) else _simple(keys).cast(pa.string())
        return joined("{", _listed(values, joined(json_strings(keys), ":", _member(items))), "}")
    if pa.types.is_nested(kind):
        return joined("[", _listed(values, _member(values.flatten())), "]")
    text = _simple(values).cast(pa.string())
    if pa.types.is_timestamp(kind) or pa.types.is_date32(kind):
        words = as_text(values)
        text = pc.if_else(pc.ends_with(words, "infinity"), words, text)
    if pa.types.is_floating(kind):
        return pc.replace_substring(pc.replace_substring(text, "nan", "NaN"), "inf", "Infinity")
    is_bare = pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_boolean(kind)
    return text if is_bare else json_strings(text)


def _member(values: pa.Array) -> pa.Array:
    return _json(values).fill_null("null")


def _listed(lists: pa.Array, items: pa.Array) -> pa.Array:
    """Joins the items of each list with commas. `items` has the texts of all the lists, one after another."""
    offsets = np.append(0, np.cumsum(as_numpy(pc.list_value_length(lists).fill_null(0))))
    return _with_nulls_of(lists, pc.binary_join(pa.LargeListArray.from_arrays(from_numpy(offsets), items), ","))


def _is_variant(kind: pa.DataType) -> bool:
    """Arrow and deltalake give a variant as the struct that stores it."""
    if not pa.types.is_struct(kind) or kind.num_fields < 2 or kind.get_field_index("metadata") < 0:
        return False
    return not kind.field("metadata").nullable and all(
        field.name == "typed_value" or (field.name in ("metadata", "value") and holds_bytes(field.type))
        for field in kind
    )


def _variant_json(group: pa.Array, metadata: pa.Array) -> pa.Array:
    """A writer may shred a variant: it moves the value, or some of its members, to typed columns of their own."""
    parts = dict(zip(group.type.names, group.flatten(), strict=True))
    value = parts.get("value", pa.nulls(len(group))).cast(pa.binary())
    text = variant_json(pc.binary_join_element_wise(metadata.cast(pa.binary()), value, b""))
    if (typed := parts.get("typed_value")) is None:
        return text
    if pa.types.is_struct(typed.type):
        names = json_strings(pa.array(typed.type.names, pa.string())).to_pylist()
        pairs = zip(names, typed.flatten(), strict=True)
        members = [joined(",", name, ":", _variant_json(member, metadata)).fill_null("") for name, member in pairs]
        others = pc.replace_substring_regex(text, r"(?s)^\{(?:\}|(.+)\})$", r",\1").fill_null("")
        inside = pc.utf8_trim(joined(*members, others), ",")
        return pc.if_else(typed.is_valid(), joined("{", inside, "}"), text)
    if pa.types.is_nested(typed.type):
        owners = np.repeat(np.arange(len(typed)), as_numpy(pc.list_value_length(typed).fill_null(0)))
        elements = _variant_json(typed.flatten(), metadata.take(from_numpy(owners))).fill_null("null")
        return pc.coalesce(joined("[", _listed(typed, elements), "]"), text)
    return pc.coalesce(_json(typed), text)


def _unquoted(text: pa.Array) -> pa.Array:
    """Turns JSON values into cells: a string loses its quotes and escapes, and `null` becomes null."""
    is_string = pc.starts_with(text, '"').fill_null(False)
    strings = json.loads(f"[{','.join(text.filter(is_string).to_pylist())}]")
    cells = pc.replace_with_mask(text, is_string, pa.array(strings, pa.string()))
    return pc.if_else(pc.equal(text, "null"), None, cells)


def json_strings(text: pa.Array) -> pa.Array:
    """Spells texts as JSON strings, with quotes and escapes. A null stays null."""
    data = text_buffers(text)[1]
    escapes = {"\\": "\\\\", '"': '\\"'} | {chr(code): _CONTROLS[chr(code)] for code in np.unique(data[data < 32])}
    for character, escape in escapes.items():
        if holds(text, character):
            text = pc.replace_substring(text, character, escape)
    return joined('"', text, '"')
