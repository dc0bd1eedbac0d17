"""Parquet files, and folders of them that make up one table."""

import functools
import hashlib
import pickle
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from assay.engine import Table
from assay.engine.cluster.scans import not_the_same
from assay.engine.table import Stretch, rebatched
from assay.sources.columns import plain_fields, stored_forms
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import partition_values, table_name, unique_names
from assay.sources.parquet.file import OpenFile, int96_unit_of, opened
from assay.sources.parquet.sizes import BatchSizes
from assay.sources.paths import AnyPath, first_bytes, is_in_reach

# How Spark, pyarrow, Dask, DuckDB, Polars, Hive, Trino and Hugging Face name the parts of a table.
_PART_NAME = re.compile(
    r"part[-._]\d+([-._].*)?|data_\d+(_\d+)*|\d{6}_\d+(_.*)?|0{4}\d{4}|[0-9a-f]{32}(-\d+)?"
    r"|(data_)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}.*|\d{8}_\d{6}_\d{5}_.*"
)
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

    name = path.resolve().name.removesuffix(".parquet") if path.is_dir() else table_name(path)
    return [Found(name, str(path), read)]


def is_dataset(folder: AnyPath) -> bool:
    """Whether the folder holds the parts of one table, and nothing else."""
    has_parts = False
    for part in _parts(folder):
        if not _is_placed_as_part(folder, part):
            return False
        if part.suffix != ".parquet" and is_in_reach(part) and first_bytes(part, 4) != b"PAR1":
            return False
        has_parts = True
    return has_parts


def _is_placed_as_part(folder: AnyPath, part: AnyPath) -> bool:
    """Whether the file lies in `key=value` folders, or else its own name or its folder's marks it as a part."""
    if subfolders := _between(folder, part):
        return all("=" in name for name in subfolders)
    return bool(_PART_NAME.fullmatch(part.name.split(".parquet")[0])) or folder.suffix == ".parquet"


def _between(folder: AnyPath, part: AnyPath) -> tuple[str, ...]:
    return part.parts[len(folder.parts) : -1]


def _parts(folder: AnyPath) -> Iterator[AnyPath]:
    """Yields every file but the writers' own, such as `_SUCCESS`, `_temporary/` and `.crc` files."""
    for entry in folder.iterdir():
        is_hidden = entry.name.startswith(("_", "."))
        if entry.is_dir() and is_in_reach(entry) and ("=" in entry.name or not is_hidden):
            yield from _parts(entry)
        elif not is_hidden:
            yield entry


class _FlatFile(Table):
    """A file without nested columns, read in place."""

    is_read_in_place = True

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
    partitions = {part: partition_values(_between(folder, part)) for part in parts}
    for part in parts:
        with opened(part, int96_unit=int96_unit) as file:
            file.check_size()
            stretches += _stretches(part, file.footer, int96_unit, partitions[part], can_split=bool(cluster))
            for name, form in stored_forms(file.schema).items():
                if form.type != pa.null() or name not in log.stored:
                    log.stored[name] = form
            untyped = {field.name for field in file.schema if pa.types.is_null(field.type)}
            for field in plain_fields(file.schema):
                types.setdefault(field.name, set()).add(pa.null() if field.name in untyped else field.type)
    keys = dict.fromkeys(key for partition in partitions.values() for key in partition)
    schema = pa.schema(
        [(name, _common_type(kinds)) for name, kinds in types.items()]
        + [(key, pa.string()) for key in keys if key not in types]
    )
    if cluster:
        return cluster.scan(schema, stretches).rename(unique_names(schema.names))

    def batches() -> Iterator[pa.RecordBatch]:
        total = sum(stretch.rows for stretch in stretches)
        done = 0
        for stretch in stretches:
            for batch in stretch.read(schema):
                yield batch
                done += len(batch)
                context.progress(f"Reading {folder.name}", done, total)

    return Stream(schema, batches())


def _stretches(
    path: AnyPath, metadata: pq.FileMetaData, int96_unit: str, partition: dict[str, str | None], *, can_split: bool
) -> Iterator[Stretch]:
    """Divides a file among Spark's tasks. Each stretch opens the file anew, so small row groups go together."""
    if can_split and isinstance(path, Path):
        path = path.absolute()
    stamp = _stamp(metadata)
    groups: list[int] = []
    rows = size = 0
    for at in range(metadata.num_row_groups):
        groups.append(at)
        rows += metadata.row_group(at).num_rows
        size += metadata.row_group(at).total_byte_size
        if (can_split and size >= _STRETCH_BYTES) or at == metadata.num_row_groups - 1:
            yield Stretch(rows, size, functools.partial(_read_groups, path, stamp, int96_unit, groups, partition))
            groups = []
            rows = size = 0


def _stamp(footer: pq.FileMetaData) -> bytes:
    """Returns a digest by which a task can tell that it has opened the file that the driver saw."""
    return hashlib.sha256(pickle.dumps(footer)).digest()


def _read_groups(
    path: AnyPath, stamp: bytes, int96_unit: str, groups: list[int], partition: dict[str, str | None], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    with opened(path, int96_unit=int96_unit) as file:
        if _stamp(file.footer) != stamp:
            raise not_the_same(path)
        own = plain_fields(file.schema)
        leaves = list(range(file.footer.num_columns))
        if file.is_flat:
            leaves = [at for at, name in enumerate(own.names) if schema.get_field_index(name) >= 0] or [0]
            own = pa.schema(own[at] for at in leaves)
        for batch in file.batches(leaves, groups, own, BatchSizes(file.footer)):
            yield _widened(batch, partition, schema)


def _widened(batch: pa.RecordBatch, partition: dict[str, str | None], schema: pa.Schema) -> pa.RecordBatch:
    """Gives a part all the table's columns. One that it lacks holds its partition's value, or null."""
    own = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = [
        own[name] if name in own else pa.repeat(pa.scalar(partition.get(name), pa.string()), len(batch))
        for name in schema.names
    ]
    return pa.record_batch(columns, names=schema.names).cast(schema)


def _common_type(kinds: set[pa.DataType]) -> pa.DataType:
    kinds = kinds - {pa.null()}
    if len(kinds) == 1:
        return kinds.pop()
    return pa.int64() if kinds and all(map(pa.types.is_signed_integer, kinds)) else pa.string()
