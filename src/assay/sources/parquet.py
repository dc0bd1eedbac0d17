"""Parquet files, and folders of them that make up one table."""

import contextlib
import functools
import hashlib
import os
import pickle
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from assay import reach
from assay.engine import BATCH_ROWS, Table
from assay.engine.cluster.scans import Stretch, not_the_same
from assay.engine.table import rebatched
from assay.errors import AssayError
from assay.sources.catalog import first_line
from assay.sources.columns import plain_batch, plain_fields, stored_forms
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import AnyPath, table_name, unique_names
from assay.values.buffers import text_buffers

# How Spark, pyarrow, Dask, DuckDB, Polars, Hive, Trino and Hugging Face name the parts of a table.
_PART_NAME = re.compile(
    r"part[-._]\d+([-._].*)?|data_\d+(_\d+)*|\d{6}_\d+(_.*)?|0{4}\d{4}|[0-9a-f]{32}(-\d+)?"
    r"|(data_)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}.*|\d{8}_\d{6}_\d{5}_.*"
)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_CELLS_PER_BATCH = 4_000_000
_STRETCH_BYTES = 16 << 20


def find(path: AnyPath, context: ReadContext) -> list[Found]:
    def read(log: ReadLog) -> Stream | Table:
        log.reading.format = "parquet"
        if path.is_dir():
            return _read_parts(path, sorted(_parts(path), key=lambda part: part.parts), context, log)
        with _opened(path) as file:
            log.stored = stored_forms(file.schema_arrow)
            if _is_flat(file) and isinstance(path, Path) and not context.engine.cluster:
                return _FlatFile(path, file)
        return _read_parts(path.parent, [path], context, log)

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


@contextlib.contextmanager
def _opened(path: AnyPath, metadata: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    if isinstance(path, Path):
        reach.current.admit(path)
    try:
        with pa.OSFile(os.fsencode(path)) if isinstance(path, Path) else path.open_native() as source:
            yield pq.ParquetFile(
                source,
                metadata=metadata,
                buffer_size=1 << 18 if isinstance(path, Path) else 1 << 22,
                pre_buffer=False,
                # Nanoseconds would wrap around for years such as 9999.
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )
    except FileNotFoundError:
        raise not_the_same(path) from None
    except PermissionError:
        raise AssayError(f"You may not read {path}. Check its permissions.") from None
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = first_line(error)
        raise AssayError(f"{path} is damaged or is no Parquet file ({cause}). Copy or export it again.") from None


def _batches(file: pq.ParquetFile, leaves: list[int], groups: Sequence[int]) -> Iterator[pa.RecordBatch]:
    """By position, since `ParquetFile.iter_batches` takes a dot in a name as a path."""
    size = max(1, min(BATCH_ROWS, _CELLS_PER_BATCH // max(len(leaves), 1)))
    rows = 0
    for batch in file.reader.iter_batches(size, groups, leaves, use_threads=False):
        for values in batch.columns:
            # Arrow's reader takes the file's word that text is UTF-8.
            if not pa.types.is_string(values.type) or text_buffers(values)[1].max(initial=0) >= 128:
                values.validate(full=not pa.types.is_primitive(values.type) and not pa.types.is_decimal(values.type))
        rows += len(batch)
        yield batch
    is_whole = len(groups) == file.num_row_groups
    declared = file.metadata.num_rows if is_whole else sum(file.metadata.row_group(at).num_rows for at in groups)
    if rows != declared:
        raise pa.ArrowInvalid(f"it holds {rows:,} rows, but declares {declared:,}")


def _is_flat(file: pq.ParquetFile) -> bool:
    return not any(pa.types.is_nested(getattr(kind, "storage_type", kind)) for kind in file.schema_arrow.types)


class _FlatFile(Table):
    """A file without nested columns, read in place."""

    def __init__(self, path: AnyPath, file: pq.ParquetFile) -> None:
        self._path = path
        self._metadata = file.metadata
        self.schema = plain_fields(file.schema_arrow)
        self.rows = file.metadata.num_rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.fields(columns)
        with _opened(self._path, self._metadata) as file:
            batches = _batches(
                file, [self.schema.get_field_index(name) for name in schema.names], range(file.num_row_groups)
            )
            yield from rebatched(plain_batch(batch, schema) for batch in batches)


def _read_parts(folder: AnyPath, parts: list[AnyPath], context: ReadContext, log: ReadLog) -> Stream | Table:
    """Columns are matched by name. One whose type differs between parts becomes text."""
    types: dict[str, set[pa.DataType]] = {}
    stretches: list[Stretch] = []
    cluster = context.engine.cluster
    for part in parts:
        with _opened(part) as file:
            stretches += _stretches(part, file.metadata, _partition(folder, part), can_split=bool(cluster))
            forms = stored_forms(file.schema_arrow).items()
            log.stored |= {name: form for name, form in forms if form.type != pa.null() or name not in log.stored}
            untyped = {field.name for field in file.schema_arrow if pa.types.is_null(field.type)}
            for field in plain_fields(file.schema_arrow):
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
    path: AnyPath, metadata: pq.FileMetaData, partition: dict[str, str | None], *, can_split: bool
) -> Iterator[Stretch]:
    """Each opens the file, so small row groups go together."""
    path = path.absolute() if isinstance(path, Path) and can_split else path
    groups, rows, size, stamp = [], 0, 0, _stamp(metadata)
    for at in range(metadata.num_row_groups):
        groups.append(at)
        rows, size = rows + metadata.row_group(at).num_rows, size + metadata.row_group(at).total_byte_size
        if (can_split and size >= _STRETCH_BYTES) or at == metadata.num_row_groups - 1:
            yield Stretch(rows, size, functools.partial(_read_groups, path, stamp, groups, partition))
            groups, rows, size = [], 0, 0


def _stamp(footer: pq.FileMetaData) -> bytes:
    return hashlib.sha256(pickle.dumps(footer)).digest()


def _read_groups(
    path: AnyPath, stamp: bytes, groups: list[int], partition: dict[str, str | None], schema: pa.Schema
) -> Iterator[pa.RecordBatch]:
    with _opened(path) as file:
        if _stamp(file.metadata) != stamp:
            raise not_the_same(path)
        own, leaves = plain_fields(file.schema_arrow), list(range(file.metadata.num_columns))
        if _is_flat(file):  # then a column is a leaf, and can be read alone
            leaves = [at for at, name in enumerate(own.names) if schema.get_field_index(name) >= 0] or [0]
            own = pa.schema(own[at] for at in leaves)
        for batch in _batches(file, leaves, groups):
            yield _widened(plain_batch(batch, own), partition, schema)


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
