"""Parquet files, and folders of them that make up one table."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from assay import reach
from assay.engine import BATCH_ROWS, Table
from assay.engine.table import rebatched
from assay.errors import AssayError
from assay.sources.catalog import first_line
from assay.sources.columns import plain_batch, plain_schema, stored_forms
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import table_name, unique_names
from assay.values.buffers import text_buffers

# How Spark, pyarrow, Dask, DuckDB, Polars, Hive, Trino and Hugging Face name the parts of a table.
_PART_NAME = re.compile(
    r"part[-._]\d+([-._].*)?|data_\d+(_\d+)*|\d{6}_\d+(_.*)?|0{4}\d{4}|[0-9a-f]{32}(-\d+)?"
    r"|(data_)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}.*|\d{8}_\d{6}_\d{5}_.*"
)
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_CELLS_PER_BATCH = 4_000_000


def find(path: Path, context: ReadContext) -> list[Found]:
    def read(log: ReadLog) -> Stream | Table:
        log.reading.format = "parquet"
        if path.is_dir():
            return _read_parts(path, sorted(_parts(path)), context, log)
        with _opened(path) as file:
            log.stored = stored_forms(file.schema_arrow)
            kinds = (getattr(kind, "storage_type", kind) for kind in file.schema_arrow.types)
            is_flat = not any(map(pa.types.is_nested, kinds))
            return _FlatFile(path, file) if is_flat else _read_parts(path.parent, [path], context, log)

    return [Found(path.resolve().name.removesuffix(".parquet") if path.is_dir() else table_name(path), str(path), read)]


def is_dataset(folder: Path) -> bool:
    """Whether the folder holds the parts of one table, and nothing else."""
    found = False
    for part in _parts(folder):
        folders = part.relative_to(folder).parts[:-1]
        is_named_as_part = _PART_NAME.fullmatch(part.name.split(".parquet")[0]) or folder.suffix == ".parquet"
        if not (all("=" in name for name in folders) if folders else is_named_as_part):
            return False
        if part.suffix != ".parquet" and reach.current.allows(part):
            with part.open("rb") as file:
                if file.read(4) != b"PAR1":
                    return False
        found = True
    return found


def _parts(folder: Path) -> Iterator[Path]:
    """Every file but the writers' own, such as `_SUCCESS`, `_temporary/` and `.crc` files."""
    for entry in folder.iterdir():
        is_folder = entry.is_dir() and reach.current.allows(entry)
        if is_folder and ("=" in entry.name or not entry.name.startswith(("_", "."))):
            yield from _parts(entry)
        elif not entry.name.startswith(("_", ".")):
            yield entry


@contextlib.contextmanager
def _opened(path: Path, metadata: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    reach.current.admit(path)
    try:
        with pa.OSFile(os.fsencode(path)) as source:
            yield pq.ParquetFile(
                source,
                metadata=metadata,
                buffer_size=1 << 18,
                pre_buffer=False,
                # Nanoseconds would wrap around for years such as 9999.
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )
    except PermissionError:
        raise AssayError(f"You may not read {path}. Check its permissions.") from None
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = first_line(error)
        raise AssayError(f"{path} is damaged or is no Parquet file ({cause}). Copy or export it again.") from None


def _batches(file: pq.ParquetFile, leaves: list[int]) -> Iterator[pa.RecordBatch]:
    """By position, since `ParquetFile.iter_batches` takes a dot in a name as a path."""
    size = max(1, min(BATCH_ROWS, _CELLS_PER_BATCH // max(len(leaves), 1)))
    rows = 0
    for batch in file.reader.iter_batches(size, range(file.num_row_groups), leaves, use_threads=False):
        for values in batch.columns:
            # Arrow's reader takes the file's word that text is UTF-8.
            if not pa.types.is_string(values.type) or text_buffers(values)[1].max(initial=0) >= 128:
                values.validate(full=not pa.types.is_primitive(values.type) and not pa.types.is_decimal(values.type))
        rows += len(batch)
        yield batch
    if rows != file.metadata.num_rows:
        raise pa.ArrowInvalid(f"it holds {rows:,} rows, but declares {file.metadata.num_rows:,}")


def _plain_fields(file: pq.ParquetFile) -> pa.Schema:
    schema = plain_schema(file.schema_arrow)
    return pa.schema(zip(unique_names(schema.names), schema.types, strict=True))


class _FlatFile(Table):
    """A file without nested columns, read in place."""

    def __init__(self, path: Path, file: pq.ParquetFile) -> None:
        self._path = path
        self._metadata = file.metadata
        self.schema = _plain_fields(file)
        self.rows = file.metadata.num_rows

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.fields(columns)
        with _opened(self._path, self._metadata) as file:
            batches = _batches(file, [self.schema.get_field_index(name) for name in schema.names])
            yield from rebatched(plain_batch(batch, schema) for batch in batches)


def _read_parts(folder: Path, parts: list[Path], context: ReadContext, log: ReadLog) -> Stream:
    """Columns are matched by name. One whose type differs between parts becomes text."""
    types: dict[str, set[pa.DataType]] = {}
    rows = 0
    for part in parts:
        with _opened(part) as file:
            rows += file.metadata.num_rows
            forms = stored_forms(file.schema_arrow).items()
            log.stored |= {name: form for name, form in forms if form.type != pa.null() or name not in log.stored}
            untyped = {field.name for field in file.schema_arrow if pa.types.is_null(field.type)}
            for field in _plain_fields(file):
                types.setdefault(field.name, set()).add(pa.null() if field.name in untyped else field.type)
    keys = dict.fromkeys(key for part in parts for key in _partition(folder, part))
    schema = pa.schema(
        [(name, _common_type(kinds)) for name, kinds in types.items()]
        + [(key, pa.string()) for key in keys if key not in types]
    )

    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        for part in parts:
            partition = _partition(folder, part)
            with _opened(part) as file:
                own_schema = _plain_fields(file)
                for batch in _batches(file, list(range(file.metadata.num_columns))):
                    yield _widened(plain_batch(batch, own_schema), partition, schema)
                    context.progress(f"Reading {folder.name}", done := done + len(batch), rows)

    return Stream(schema, batches())


def _widened(batch: pa.RecordBatch, partition: dict[str, str | None], schema: pa.Schema) -> pa.RecordBatch:
    own = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = [
        own[name] if name in own else pa.repeat(pa.scalar(partition.get(name), pa.string()), len(batch))
        for name in schema.names
    ]
    return pa.record_batch(columns, names=schema.names).cast(schema)


def _partition(folder: Path, part: Path) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in part.relative_to(folder).parts[:-1] if "=" in name)
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, value in pairs}


def _common_type(kinds: set[pa.DataType]) -> pa.DataType:
    kinds = kinds - {pa.null()}
    if len(kinds) == 1:
        return kinds.pop()
    return pa.int64() if kinds and all(map(pa.types.is_signed_integer, kinds)) else pa.string()
