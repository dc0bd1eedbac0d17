"""A table's columns in Delta and in Arrow, and how they follow the source's."""

from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from assay.ingest.group import TableError
from assay.ingest.state import Columns
from assay.values.counted import as_text

RECRAWL = "To load the table anew as the source now has it, run the step recrawl-data."
_TYPES = {
    "boolean": pa.bool_(),
    "byte": pa.int8(),
    "short": pa.int16(),
    "integer": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "string": pa.string(),
    "binary": pa.binary(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
    "timestamp_ntz": pa.timestamp("us"),
}
_NAMES = {kind: name for name, kind in _TYPES.items()}
_DIGITS = {"byte": 3, "short": 5, "integer": 10, "long": 19}
_WIDER = {
    "byte": ("short", "integer", "long", "float", "double"),
    "short": ("integer", "long", "float", "double"),
    "integer": ("long", "double"),
    "float": ("double",),
    "date": ("timestamp_ntz",),
    "string": ("binary",),
}

Stored = Callable[[str], Iterable[pa.Array]]
"""The values that the copy holds in a column."""


def arrow_type(name: str) -> pa.DataType:
    return _TYPES.get(name) or pa.decimal128(*map(int, name.removeprefix("decimal(").removesuffix(")").split(",")))


def arrow_schema(columns: Columns) -> pa.Schema:
    return pa.schema([(name, arrow_type(kind)) for name, kind in columns.items()])


def columns_of(schema: pa.Schema, stored: Iterable[str] = ()) -> Columns:
    """A source's columns. Delta ignores letter case, so a name keeps the spelling that is `stored`."""
    spellings, columns = {name.casefold(): name for name in stored}, {}
    for field in schema:
        name, kind = spellings.setdefault(field.name.casefold(), field.name), field.type
        if name in columns or name.casefold().startswith("_assay_"):
            fault = f"differs from {name!r} only in letter case" if name in columns else "starts with _assay_"
            raise TableError(f"The column {field.name!r} {fault}. Rename it, or ingest a view.")
        columns[name] = f"decimal({kind.precision},{kind.scale})" if pa.types.is_decimal(kind) else _NAMES[kind]
    return columns


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """With nulls for the columns that it lacks."""
    if batch.schema == schema:
        return batch
    given = dict(zip(map(str.casefold, batch.schema.names), batch.columns, strict=True))
    arrays = [converted(given.get(each.name.casefold(), pa.nulls(len(batch))), each.type) for each in schema]
    return pa.record_batch(arrays, schema=schema)


def converted(values: pa.Array, kind: pa.DataType) -> pa.Array:
    if values.type == kind:
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    if kind == pa.string() and values.type == pa.binary():
        return values.cast(kind)
    if kind in (pa.string(), pa.binary()):
        return as_text(values).cast(kind)
    if pa.types.is_integer(values.type) and pa.types.is_decimal(kind):  # Arrow would judge by the type, not the values
        values = values.cast(pa.decimal128(19, 0))
    return values.cast(kind)


def holds(wide: str, narrow: str) -> bool:
    """Whether every value of one type is also one of the other."""
    if wide == narrow or wide in _WIDER.get(narrow, ()) or (wide == "string" and narrow != "binary"):
        return True
    return wide.startswith("decimal") and _decimal_for(wide, narrow) == wide


def _decimal_for(*kinds: str) -> str | None:
    """The narrowest that holds all these types, if Delta has one."""
    if not all(kind in _DIGITS or kind.startswith("decimal") for kind in kinds):
        return None
    types = [pa.decimal128(_DIGITS[kind]) if kind in _DIGITS else arrow_type(kind) for kind in kinds]
    scale = max(each.scale for each in types)
    digits = scale + max(each.precision - each.scale for each in types)
    return f"decimal({digits},{scale})" if digits <= 38 else None


def united(stored: Columns, new: Columns) -> Columns:
    """Columns that hold the rows of both."""

    def common(one: str, other: str) -> str:
        kinds = (one, other, _decimal_for(one, other) or "string", "binary")
        return next(kind for kind in kinds if holds(kind, one) and holds(kind, other))

    spellings = {name.casefold(): name for name in stored}
    new = {spellings.get(name.casefold(), name): kind for name, kind in new.items()}
    return stored | {name: common(stored.get(name, kind), kind) for name, kind in new.items()}


def followed(stored: Columns, before: Columns, now: Columns, values: Stored) -> Columns:
    """The copy's columns, once the source's have gone from `before` to `now`. None is dropped, and no value altered."""
    columns = dict(stored)
    for name, kind in now.items():
        old = stored.get(name, kind)
        if holds(kind, old):
            columns[name] = kind
        elif before.get(name) == kind and holds(old, kind):
            continue
        elif all(_survives(part, arrow_type(kind)) for part in values(name)):
            columns[name] = old if holds(old, kind) and old != "string" else kind
        elif old != "string":
            raise TableError(
                f"The column {name!r} has changed from {old} to {kind}, which cannot hold the values that are stored. "
                f"{RECRAWL}"
            )
    return columns


def changes_in_words(before: Columns, now: Columns) -> list[str]:
    return [
        *(f"The column {name!r} ({kind}) is new." for name, kind in now.items() if name not in before),
        *(f"The column {name!r} has left the source." for name in before if name not in now),
        *(
            f"The column {name!r} has changed from {before[name]} to {kind}."
            for name, kind in now.items()
            if before.get(name, kind) != kind
        ),
    ]


def as_bits(kind: pa.DataType) -> pa.DataType:
    """The type to view values as, so that they are equal only if they are the same, and SQL rounds or refuses none."""
    if pa.types.is_floating(kind) or pa.types.is_temporal(kind):
        return pa.int64() if kind.bit_width == 64 else pa.int32()
    return kind


def _survives(values: pa.Array, kind: pa.DataType) -> bool:
    try:
        back = converted(converted(values, kind), values.type)
    except pa.ArrowException:
        return False
    return bool(pc.all(pc.equal(back.view(as_bits(back.type)), values.view(as_bits(back.type))), min_count=0).as_py())
