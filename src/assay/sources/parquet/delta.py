"""Delta Lake tables, at their latest version."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from assay import reach
from assay.engine import Table
from assay.engine.table import Stretch
from assay.errors import AssayError, first_line, import_extra
from assay.sources.columns import plain_batch, plain_fields, stored_forms
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.paths import AnyPath

_LOG = "_delta_log"
_TYPE_WIDENING = {"typeWidening", "typeWidening-preview"}
_UNSUPPORTED = re.compile(r"Unsupported table features required: \[(.+)\]|Feature '(.+)' is not supported")


def is_delta(folder: AnyPath) -> bool:
    return (folder / _LOG).is_dir()


def find(path: AnyPath, context: ReadContext) -> list[Found]:
    name = path.resolve().name

    def read(log: ReadLog) -> Stream | Table:
        log.reading.format = "delta"
        deltalake = import_extra("deltalake", "delta", "Reading a Delta table")
        if isinstance(path, Path):  # deltalake opens the files itself, and the log may name any
            reach.current.admit(path)
        options = None if isinstance(path, Path) else path.delta_options()
        with _explained(path):
            table = deltalake.DeltaTable(str(path.resolve()), storage_options=options)
            if isinstance(path, Path) and not _TYPE_WIDENING.isdisjoint(table.protocol().reader_features or ()):
                table = deltalake.DeltaTable(str(_without_type_widening(path, table, context.engine.scratch_path())))
            if (cluster := context.engine.cluster) and (dataset := _as_dataset(table, path)):
                log.stored = stored_forms(dataset.schema)
                return cluster.scan(plain_fields(dataset.schema), list(_stretches(path, dataset)))
            # Unlike `to_pyarrow_dataset`, a query applies deletion vectors and column mapping.
            # One partition keeps the rows in the same order from run to run.
            queries = deltalake.QueryBuilder({"datafusion.execution.target_partitions": "1"})
            queries.register("source", table)
            reader = pa.RecordBatchReader.from_stream(queries.execute("SELECT * FROM source"))
        return Stream(reader.schema, batches(reader))

    def batches(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        rows = 0
        with _explained(path), reader:
            for batch in reader:
                yield batch
                rows += len(batch)
                context.progress(f"Reading {name}", rows, None)

    return [Found(name, str(path), read)]


def _without_type_widening(path: Path, table: Any, view: Path) -> Path:
    """Makes `view` a folder of links to the table's files, with one more commit, which drops that feature.

    deltalake refuses the feature, although it does all that the feature asks of a reader: it casts the columns of
    older files to the table's types.
    """
    log = view / _LOG
    log.mkdir(parents=True)
    for entry in path.resolve().iterdir():
        if entry.name != _LOG:
            (view / entry.name).symlink_to(entry)
    version, protocol = table.version(), table.protocol()
    for entry in (path.resolve() / _LOG).iterdir():
        number = entry.name.partition(".")[0]
        if not number.isdigit() or int(number) <= version:  # a writer may have committed since
            (log / entry.name).symlink_to(entry)
    action = {
        "minReaderVersion": protocol.min_reader_version,
        "minWriterVersion": protocol.min_writer_version,
        "readerFeatures": sorted(set(protocol.reader_features) - _TYPE_WIDENING),
        "writerFeatures": sorted(set(protocol.writer_features) - _TYPE_WIDENING),
    }
    with (log / f"{version + 1:020}.json").open("x", encoding="utf-8") as commit:
        json.dump({"protocol": action}, commit)
    return view


def _as_dataset(table: Any, path: AnyPath) -> Any:
    """None if its files cannot be read alone, as with deletion vectors or column mapping."""
    from deltalake.exceptions import DeltaProtocolError
    from pyarrow import dataset, fs

    files = fs.SubTreeFileSystem(str(path.resolve()), fs.LocalFileSystem()) if isinstance(path, Path) else None
    options = dataset.ParquetReadOptions(coerce_int96_timestamp_unit="us")
    with contextlib.suppress(DeltaProtocolError):
        return table.to_pyarrow_dataset(filesystem=files, parquet_read_options=options)
    return None


def _stretches(path: AnyPath, dataset: Any) -> Iterator[Stretch]:
    for listed in dataset.get_fragments():
        file = listed if isinstance(path, Path) else (listed.format, listed.path, listed.partition_expression)
        fragment = _fragment(path, file)
        size = sum(group.total_byte_size for group in fragment.row_groups)
        yield Stretch(fragment.metadata.num_rows, size, functools.partial(_read_file, path, file, dataset.schema))


def _fragment(path: AnyPath, file: Any) -> Any:
    """A file on S3 is opened by the machine that reads it. deltalake's own fragment would carry the credentials."""
    if isinstance(path, Path):
        return file
    format, name, partition = file
    return format.make_fragment((path / name).open_native(), partition_expression=partition)


def _read_file(path: AnyPath, file: Any, declared: pa.Schema, wanted: pa.Schema) -> Iterator[pa.RecordBatch]:
    is_flat = not any(map(pa.types.is_struct, declared.types))
    columns = wanted.names if is_flat else None  # a struct's fields are wanted under other names, so all are read
    schema = wanted if is_flat else plain_fields(declared)
    with _explained(path):
        for batch in _fragment(path, file).to_batches(declared, columns, use_threads=False):
            yield plain_batch(batch, schema).select(wanted.names)


@contextlib.contextmanager
def _explained(path: AnyPath) -> Iterator[None]:
    try:
        yield
    # deltalake raises plain `Exception` too.
    except Exception as error:
        if unsupported := _UNSUPPORTED.search(str(error)):
            raise AssayError(
                f"The Delta table {path} uses a feature that Assay cannot read ({unsupported[1] or unsupported[2]}). "
                "Drop the feature from the table, or export the table as Parquet."
            ) from None
        cause = first_line(error)
        raise AssayError(
            f"The Delta table {path} cannot be read ({cause}). Check that its log and data files are all there."
        ) from None
