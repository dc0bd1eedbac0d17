"""A table's column types in Delta and in Arrow, and how the copy's columns follow changes in the source's."""

from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine.bits import as_bits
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
_MOST_DECIMAL_DIGITS = 38
_WIDER = {
    "byte": ("short", "integer", "long", "float", "double"),
    "short": ("integer", "long", "float", "double"),
    "integer": ("long", "double"),
    "float": ("double",),
    "date": ("timestamp_ntz",),
    "string": ("binary",),
}


def arrow_type(name: str) -> pa.DataType:
    if name in _TYPES:
        return _TYPES[name]
    precision, scale = name.removeprefix("decimal(").removesuffix(")").split(",")
    return pa.decimal128(int(precision), int(scale))


def arrow_schema(columns: Columns) -> pa.Schema:
    return pa.schema([(name, arrow_type(kind)) for name, kind in columns.items()])


def columns_of(schema: pa.Schema, stored: Iterable[str] = ()) -> Columns:
    """Returns a source's columns in Delta's types. Delta ignores letter case, so a `stored` name keeps its spelling."""
    spellings = {name.casefold(): name for name in stored}
    columns: Columns = {}
    for field in schema:
        name = spellings.setdefault(field.name.casefold(), field.name)
        if name in columns or name.casefold().startswith("_assay_"):
            fault = f"differs from {name!r} only in letter case" if name in columns else "starts with _assay_"
            raise TableError(f"The column {field.name!r} {fault}. Rename it, or ingest a view.")
        kind = field.type
        columns[name] = f"decimal({kind.precision},{kind.scale})" if pa.types.is_decimal(kind) else _NAMES[kind]
    return columns


def conformed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Returns the rows in the given schema, with nulls for the columns that they lack."""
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
    if pa.types.is_integer(values.type) and pa.types.is_decimal(kind):
        # Arrow refuses to cast integers to a decimal that is narrower than their type, even if the values fit.
        values = values.cast(pa.decimal128(_DIGITS["long"], 0))
    return values.cast(kind)


def _holds(wide: str, narrow: str) -> bool:
    """Returns whether every value of the type `narrow` is also a value of the type `wide`."""
    if wide == narrow or wide in _WIDER.get(narrow, ()) or (wide == "string" and narrow != "binary"):
        return True
    return wide.startswith("decimal") and _decimal_for(wide, narrow) == wide


def _decimal_for(*kinds: str) -> str | None:
    """Returns the narrowest decimal type that holds all these types, if Delta has one."""
    if not all(kind in _DIGITS or kind.startswith("decimal") for kind in kinds):
        return None
    types = [pa.decimal128(_DIGITS[kind]) if kind in _DIGITS else arrow_type(kind) for kind in kinds]
    scale = max(each.scale for each in types)
    digits = scale + max(each.precision - each.scale for each in types)
    return f"decimal({digits},{scale})" if digits <= _MOST_DECIMAL_DIGITS else None


def united(stored: Columns, new: Columns) -> Columns:
    """Returns the columns of both, each in a type that holds the values of both."""

    def common(one: str, other: str) -> str:
        kinds = (one, other, _decimal_for(one, other) or "string", "binary")
        return next(kind for kind in kinds if _holds(kind, one) and _holds(kind, other))

    spellings = {name.casefold(): name for name in stored}
    new = {spellings.get(name.casefold(), name): kind for name, kind in new.items()}
    return stored | {name: common(stored.get(name, kind), kind) for name, kind in new.items()}


def followed(stored: Columns, before: Columns, now: Columns, values: Callable[[str], Iterable[pa.Array]]) -> Columns:
    """Returns the copy's columns after the source's have changed from `before` to `now`.

    No column is dropped, and no value altered. `values` yields what the copy has stored in a column.
    """
    columns = dict(stored)
    for name, kind in now.items():
        old = stored.get(name, kind)
        if _holds(kind, old):
            columns[name] = kind
        elif before.get(name) == kind and _holds(old, kind):
            continue  # The copy kept its wider type at an earlier change.
        elif all(_survives(part, arrow_type(kind)) for part in values(name)):
            columns[name] = old if _holds(old, kind) and old != "string" else kind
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


def _survives(values: pa.Array, kind: pa.DataType) -> bool:
    """Returns whether the values are the same after a conversion to this type and back."""
    try:
        back = converted(converted(values, kind), values.type)
    except pa.ArrowException:
        return False
    bits = as_bits(values.type)
    return bool(pc.all(pc.equal(back.view(bits), values.view(bits)), min_count=0).as_py())
