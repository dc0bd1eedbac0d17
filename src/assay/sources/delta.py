"""Delta Lake tables, at their latest version."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from assay.errors import AssayError, import_extra
from assay.sources.catalog import first_line
from assay.sources.model import Found, ReadContext, ReadLog, Stream


def is_delta(folder: Path) -> bool:
    return (folder / "_delta_log").is_dir()


def find(path: Path, context: ReadContext) -> list[Found]:
    name = path.resolve().name

    def read(log: ReadLog) -> Stream:
        log.reading.format = "delta"
        deltalake = import_extra("deltalake", "delta", "Reading a Delta table")
        with _explained(path):
            # Unlike `to_pyarrow_dataset`, a query applies deletion vectors and column mapping.
            # One partition keeps the rows in the same order from run to run.
            queries = deltalake.QueryBuilder({"datafusion.execution.target_partitions": "1"})
            queries.register("source", deltalake.DeltaTable(path.resolve()))
            reader = pa.RecordBatchReader.from_stream(queries.execute("SELECT * FROM source"))
        return Stream(reader.schema, batches(reader))

    def batches(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        rows = 0
        with _explained(path), reader:
            for batch in reader:
                yield batch
                context.progress(f"Reading {name}", rows := rows + len(batch), None)

    return [Found(name, str(path), read)]


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    # deltalake raises plain `Exception` too.
    except Exception as error:
        cause = first_line(error)
        raise AssayError(
            f"The Delta table {path} cannot be read ({cause}). Check that its log and data files are all there."
        ) from None
