"""Parquet files, and folders of them that make up one table."""

import functools
import hashlib
import pickle
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from assay import reach
from assay.engine import Table
from assay.engine.cluster.scans import Stretch, not_the_same
from assay.engine.table import rebatched
from assay.sources.columns import plain_fields, stored_forms
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import AnyPath, table_name, unique_names
from assay.sources.parquet.file import OpenFile, int96_unit_of, opened
from assay.sources.parquet.sizes import BatchSizes

# How Spark, pyarrow, Dask, DuckDB, Polars, Hive, Trino and Hugging Face name the parts of a table.
_PART_NAME = re.compile(
    r"part[-._]\d+([-._].*)?|data_\d+(_\d+)*|\d{6}_\d+(_.*)?|0{4}\d{4}|[0-9a-f]{32}(-\d+)?"
    r"|(data_)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}.*|\d{8}_\d{6}_\d{5}_.*"
)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_STRETCH_BYTES = 16 << 20


def find(path: AnyPath, context: ReadContext) -> list[Found]:
    def read(log: ReadLog) -> Stream | Table:
        log.reading.format = "parquet"
        parts = sorted(_parts(path), key=lambda part: part.parts) if path.is_dir() else [path]
        with opened(parts[0]) as first:
            first.check_size()
            int96_unit = int96_unit_of(parts, first, log)
        if isinstance(path, Path) and path.is_file() and first.is_flat and not context.engine.cluster:
            with opened(path, first.footer, int96_unit) as file:
                log.stored = stored_forms(file.schema)
                return _FlatFile(path, file, int96_unit)
        return _read_parts(path if path.is_dir() else path.parent, parts, int96_unit, context, log)

    return [Found(path.resolve().name.removesuffix(".parquet") if path.is_dir() else table_name(path), str(path), read)]


def is_dataset(folder: AnyPath) -> bool:
    """Whether the folder holds the parts of one table, and nothing else."""
    found = False
    for part in _parts(folder):
        folders = _between(folder, part)
        is_named_as_part = _PART_NAME.fullmatch(part.name.split(".parquet")[0]) or folder.suffix == ".parquet"
        if not (all("=" in name for name in folders) if folders else is_named_as_part):
            return False
        if part.suffix != ".parquet" and _is_allowed(part):
            with part.open("rb") as file:
                if file.read(4) != b"PAR1":
                    return False
        found = True
    return found


def _between(folder: AnyPath, part: AnyPath) -> tuple[str, ...]:
    return part.parts[len(folder.parts) : -1]


def _is_allowed(path: AnyPath) -> bool:
    return not isinstance(path, Path) or reach.current.allows(path)


def _parts(folder: AnyPath) -> Iterator[AnyPath]:
    """Every file but the writers' own, such as `_SUCCESS`, `_temporary/` and `.crc` files."""
    for entry in folder.iterdir():
        is_folder = entry.is_dir() and _is_allowed(entry)
        if is_folder and ("=" in entry.name or not entry.name.startswith(("_", "."))):
            yield from _parts(entry)
        elif not entry.name.startswith(("_", ".")):
            yield entry


class _FlatFile(Table):
    """A file without nested columns, read in place."""

    def __init__(self, path: AnyPath, file: OpenFile, int96_unit: str) -> None:
        self._path, self._footer, self._int96_unit = path, file.footer, int96_unit
        self._sizes = BatchSizes(file.footer)
        self.schema = plain_fields(file.schema)
        self.rows = file.footer.num_rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.fields(columns)
        leaves = [self.schema.get_field_index(name) for name in schema.names]
        with opened(self._path, self._footer, self._int96_unit) as file:
            yield from rebatched(file.batches(leaves, range(self._footer.num_row_groups), schema, self._sizes))


def _read_parts(
    folder: AnyPath, parts: list[AnyPath], int96_unit: str, context: ReadContext, log: ReadLog
) -> Stream | Table:
    """Columns are matched by name. One whose type differs between parts becomes text."""
    types: dict[str, set[pa.DataType]] = {}
    stretches: list[Stretch] = []
    cluster = context.engine.cluster
    for part in parts:
        with opened(part, int96_unit=int96_unit) as file:
            file.check_size()
            stretches += _stretches(part, file.footer, int96_unit, _partition(folder, part), can_split=bool(cluster))
            forms = stored_forms(file.schema).items()
            log.stored |= {name: form for name, form in forms if form.type != pa.null() or name not in log.stored}
            untyped = {field.name for field in file.schema if pa.types.is_null(field.type)}
            for field in plain_fields(file.schema):
                types.setdefault(field.name, set()).add(pa.null() if field.name in untyped else field.type)
    keys = dict.fromkeys(key for part in parts for key in _partition(folder, part))
    schema = pa.schema(
        [(name, _common_type(kinds)) for name, kinds in types.items()]
        + [(key, pa.string()) for key in keys if key not in types]
    )
    if cluster:
        return cluster.scan(schema, stretches).rename(unique_names(schema.names))

    def batches() -> Iterator[pa.RecordBatch]:
        done, rows = 0, sum(stretch.rows for stretch in stretches)
        for batch in (batch for stretch in stretches for batch in stretch.read(schema)):
            yield batch
            context.progress(f"Reading {folder.name}", done := done + len(batch), rows)

    return Stream(schema, batches())


def _stretches(
    path: AnyPath, metadata: pq.FileMetaData, int96_unit: str, partition: dict[str, str | None], *, can_split: bool
) -> Iterator[Stretch]:
    """Each opens the file, so small row groups go together."""
    path = path.absolute() if isinstance(path, Path) and can_split else path
    groups, rows, size, stamp = [], 0, 0, _stamp(metadata)
    for at in range(metadata.num_row_groups):
        groups.append(at)
        rows, size = rows + metadata.row_group(at).num_rows, size + metadata.row_group(at).total_byte_size
        if (can_split and size >= _STRETCH_BYTES) or at == metadata.num_row_groups - 1:
            yield Stretch(rows, size, functools.partial(_read_groups, path, stamp, int96_unit, groups, partition))
            groups, rows, size = [], 0, 0


def _stamp(footer: pq.FileMetaData) -> bytes:
    return hashlib.sha256(pickle.dumps(footer)).digest()


def _read_groups(
    path: AnyPath, stamp: bytes, int96_unit: str, groups: list[int], partition: dict[str, str | None], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    with opened(path, int96_unit=int96_unit) as file:
        if _stamp(file.footer) != stamp:
            raise not_the_same(path)
        own, leaves = plain_fields(file.schema), list(range(file.footer.num_columns))
        if file.is_flat:
            leaves = [at for at, name in enumerate(own.names) if schema.get_field_index(name) >= 0] or [0]
            own = pa.schema(own[at] for at in leaves)
        for batch in file.batches(leaves, groups, own, BatchSizes(file.footer)):
            yield _widened(batch, partition, schema)


def _widened(batch: pa.RecordBatch, partition: dict[str, str | None], schema: pa.Schema) -> pa.RecordBatch:
    own = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = [
        own[name] if name in own else pa.repeat(pa.scalar(partition.get(name), pa.string()), len(batch))
        for name in schema.names
    ]
    return pa.record_batch(columns, names=schema.names).cast(schema)


def _partition(folder: AnyPath, part: AnyPath) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in _between(folder, part) if "=" in name)
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def _common_type(kinds: set[pa.DataType]) -> pa.DataType:
    kinds = kinds - {pa.null()}
    if len(kinds) == 1:
        return kinds.pop()
    return pa.int64() if kinds and all(map(pa.types.is_signed_integer, kinds)) else pa.string()
