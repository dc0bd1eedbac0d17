"""Parquet files in a table's folder. They are written once, and mean nothing until a commit names them."""

import collections
import dataclasses
import hashlib
import secrets
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from assay.engine import Engine, Table
from assay.ingest.columns import RECRAWL, as_bits, conformed
from assay.ingest.group import TableError
from assay.ingest.state import DataFile
from assay.ingest.storage import Storage
from assay.values.buffers import as_numpy, from_numpy

FILE_ROWS = 131_072
"""A change costs the rewriting of its file, so files are small."""
FILE_BYTES = 32 << 20
_MOST_SOUGHT = 200_000
# Spark 3 refuses earlier dates and timestamps, unless their file says that it uses the calendar of Spark 3.
_FIRST_UNDOUBTED_YEAR = 1900
_GREGORIAN_MARK = {"org.apache.spark.version": "3.0.0"}


class Files:
    def __init__(self, storage: Storage, engine: Engine, mark: str) -> None:
        self.storage, self.engine, self.prefix = storage, engine, f"assay-{mark}-"

    def write(
        self, folder: str, batches: Iterable[pa.RecordBatch], known: Iterable[DataFile] = (), origin: str | None = None
    ) -> list[DataFile]:
        """A file that would equal a `known` one is not written: that one stands for it."""
        spare = collections.defaultdict[str, collections.deque[DataFile]](collections.deque)
        for file in known:
            spare[file.digest].append(file)

        def write_one(cut: tuple[list[pa.RecordBatch], bool]) -> DataFile:
            rows = pa.concat_batches(cut[0]) if len(cut[0]) > 1 else cut[0][0]
            content = _encoded(rows)
            digest = hashlib.sha256(content).hexdigest()[:32]
            try:
                return dataclasses.replace(spare[digest].popleft(), origin=origin)
            except IndexError:
                self.storage.write(path := f"{folder}/{self.prefix}{secrets.token_hex(8)}.parquet", content)
            return DataFile(path, len(rows), content.size, digest, cut[1], *_statistics(rows), origin)

        return list(self.engine.map(write_one, _cut(batches)))

    def read(self, file: DataFile, schema: pa.Schema) -> pa.RecordBatch:
        try:
            with self.storage.open(file.path, file.size) as source, pq.ParquetFile(source) as parquet:
                wanted = {name.casefold() for name in schema.names}
                present = [at for at, name in enumerate(parquet.schema.names) if name.casefold() in wanted]
                rows = parquet.reader.read_all(present or [0], use_threads=False)
        except (FileNotFoundError, pa.ArrowInvalid):
            raise TableError(f"The data file {file.path} is missing or damaged. {RECRAWL}") from None
        return conformed(pa.concat_batches(rows.to_batches()), schema)

    def stream(self, files: Iterable[DataFile], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        return self.engine.map(lambda file: self.read(file, schema), files)

    def seek(
        self, files: Sequence[DataFile], schema: pa.Schema, sought: Table
    ) -> Iterator[tuple[DataFile, pa.RecordBatch, pa.Array]]:
        """At least the rows that share their values with a row of `sought`, with their places in their files."""
        if not sought.rows:
            return
        is_few = len(sought.names) > 0 and sought.rows <= _MOST_SOUGHT
        values = [pc.unique(column) for column in sought.to_arrow().columns] if is_few else []
        wanted = dict(zip(sought.names, values, strict=False))
        ordered = {
            name: np.sort(as_numpy(_integers(own.drop_null()))) for name, own in wanted.items() if _is_ranged(own)
        }

        def may_hold(file: DataFile, name: str) -> bool:
            if name not in file.ranges or (wanted[name].null_count and name in file.nulls):
                return True
            least, greatest = file.ranges[name]
            return bool(ordered[name].searchsorted(least) < ordered[name].searchsorted(greatest, "right"))

        def look(file: DataFile) -> tuple[DataFile, pa.RecordBatch, pa.Array] | None:
            if not wanted:
                return file, self.read(file, schema), from_numpy(np.arange(file.rows))
            rows = self.read(file, sought.schema)
            found = np.logical_and.reduce([as_numpy(pc.is_in(rows[name], own)) for name, own in wanted.items()])
            if not len(places := from_numpy(np.flatnonzero(found))):
                return None
            return file, (rows if rows.schema == schema else self.read(file, schema)).take(places), places

        yield from filter(None, self.engine.map(look, (f for f in files if all(may_hold(f, n) for n in ordered))))


class FileRows(Table):
    """Reads its files each time."""

    def __init__(self, files: Files, listed: Sequence[DataFile], schema: pa.Schema) -> None:
        self._files, self._listed = files, listed
        self.schema, self.rows = schema, sum(file.rows for file in listed)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return self._files.stream(self._listed, self.fields(columns))


def _cut(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[list[pa.RecordBatch], bool]]:
    """Each file's rows, and whether it is full. The same rows are cut at the same places."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        while len(batch):
            fitting = max(1, (FILE_BYTES - size) * len(batch) // max(1, batch.nbytes))
            waiting.append(part := batch[: min(FILE_ROWS - rows, fitting)])
            rows, size, batch = rows + len(part), size + part.nbytes, batch[len(part) :]
            if rows == FILE_ROWS or len(part) == fitting:
                yield waiting, True
                waiting, rows, size = [], 0, 0
    if waiting:
        yield waiting, False


def _encoded(rows: pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    # With the default limit, columns of many values spend most of their time on a dictionary that is then given up.
    with pq.ParquetWriter(
        sink, rows.schema, compression="zstd", dictionary_pagesize_limit=16 << 10, store_schema=False
    ) as writer:
        writer.write_table(pa.table(rows))
        if any(map(_has_early_moments, rows.columns)):
            writer.add_key_value_metadata(_GREGORIAN_MARK)
    return sink.getvalue()


def _has_early_moments(values: pa.Array) -> bool:
    if not pa.types.is_temporal(values.type):
        return False
    year = pc.year(pc.min(values).cast(pa.timestamp("us"))).as_py()
    return year is not None and year < _FIRST_UNDOUBTED_YEAR


def _is_ranged(values: pa.Array) -> bool:
    return bool(pa.types.is_integer(values.type) or pa.types.is_temporal(values.type))


def _integers(values: pa.Array) -> pa.Array:
    return values.view(as_bits(values.type)).cast(pa.int64())


def _statistics(rows: pa.RecordBatch) -> tuple[dict[str, tuple[int, int]], dict[str, int]]:
    ranges, nulls = {}, {}
    for name, values in zip(rows.schema.names, rows.columns, strict=True):
        if values.null_count:
            nulls[name] = values.null_count
        if _is_ranged(values) and values.null_count < len(values):
            ends = pc.min_max(values.view(as_bits(values.type)))
            ranges[name] = ends["min"].as_py(), ends["max"].as_py()
    return ranges, nulls
