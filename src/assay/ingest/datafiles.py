"""Parquet files in a table's folder. They are written once, and mean nothing until a commit names them."""

import collections
import contextlib
import dataclasses
import hashlib
import secrets
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from assay.engine import Engine, Table
from assay.engine.bits import as_bits
from assay.ingest.columns import RECRAWL, conformed
from assay.ingest.group import TableError
from assay.ingest.state import DataFile
from assay.ingest.storage import Storage
from assay.values.buffers import as_numpy, from_numpy

FILE_ROWS = 131_072
"""A change costs the rewriting of its file, so files are small."""
FILE_BYTES = 32 << 20
_MOST_SOUGHT = 200_000
"""With more sought rows than this, it is quicker to read every file than to look for them."""
_DICTIONARY_BYTES = 16 << 10
"""With Arrow's default, columns of many values spend most of their time on a dictionary that is then given up."""
# Spark 3 refuses earlier dates and timestamps, unless their file says that it uses the calendar of Spark 3.
_FIRST_UNDOUBTED_YEAR = 1900
_GREGORIAN_MARK = {"org.apache.spark.version": "3.0.0"}


class FoundRows(NamedTuple):
    file: DataFile
    rows: pa.RecordBatch
    places: pa.Array
    """The rows' positions in the file, from 0."""


class Files:
    """Writes and reads a group's data files. Their names start with `prefix`, which tells them from others' files."""

    def __init__(self, storage: Storage, engine: Engine, mark: str) -> None:
        self.storage = storage
        self.engine = engine
        self.prefix = f"assay-{mark}-"

    def write(
        self, folder: str, batches: Iterable[pa.RecordBatch], known: Iterable[DataFile] = (), origin: str | None = None
    ) -> list[DataFile]:
        """Writes the rows as new files. Where a file would equal a `known` one, that one is returned instead."""
        spare = collections.defaultdict[str, collections.deque[DataFile]](collections.deque)
        for file in known:
            spare[file.digest].append(file)

        def write_one(cut: tuple[list[pa.RecordBatch], bool]) -> DataFile:
            parts, is_full = cut
            rows = pa.concat_batches(parts) if len(parts) > 1 else parts[0]
            content = _encoded(rows)
            digest = hashlib.sha256(content).hexdigest()[:32]
            with contextlib.suppress(IndexError):  # Several threads take from `spare`, so it is not tested first.
                return dataclasses.replace(spare[digest].popleft(), origin=origin)
            path = f"{folder}/{self.prefix}{secrets.token_hex(8)}.parquet"
            self.storage.write(path, content)
            nulls = {name: rows[name].null_count for name in rows.schema.names if rows[name].null_count}
            return DataFile(path, len(rows), content.size, digest, is_full, _ranges(rows), nulls, origin)

        return list(self.engine.map(write_one, _cut(batches)))

    def read(self, file: DataFile, schema: pa.Schema) -> pa.RecordBatch:
        try:
            with self.storage.open(file.path, file.size) as source, pq.ParquetFile(source) as parquet:
                wanted = {name.casefold() for name in schema.names}
                present = [at for at, name in enumerate(parquet.schema.names) if name.casefold() in wanted]
                # If the file has none of the columns, its first is read, so that the number of rows is right.
                rows = parquet.reader.read_all(present or [0], use_threads=False)
        except (FileNotFoundError, pa.ArrowInvalid):
            raise TableError(f"The data file {file.path} is missing or damaged. {RECRAWL}") from None
        return conformed(pa.concat_batches(rows.to_batches()), schema)

    def stream(self, files: Iterable[DataFile], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        return self.engine.map(lambda file: self.read(file, schema), files)

    def seek(self, files: Sequence[DataFile], schema: pa.Schema, sought: Table) -> Iterator[FoundRows]:
        """Yields the rows that equal a row of `sought` in its columns, and perhaps others, a file at a time."""
        if not sought.rows:
            return
        wanted: dict[str, pa.Array] = {}
        if sought.names and sought.rows <= _MOST_SOUGHT:
            wanted = dict(zip(sought.names, map(pc.unique, sought.to_arrow().columns), strict=True))
        ordered = {name: _sorted_integers(values) for name, values in wanted.items() if _is_ranged(values)}

        def may_hold(file: DataFile, name: str) -> bool:
            if name not in file.ranges or (wanted[name].null_count and name in file.nulls):
                return True
            least, greatest = file.ranges[name]
            return bool(ordered[name].searchsorted(least) < ordered[name].searchsorted(greatest, "right"))

        def search(file: DataFile) -> FoundRows | None:
            if not wanted:
                return FoundRows(file, self.read(file, schema), from_numpy(np.arange(file.rows)))
            rows = self.read(file, sought.schema)
            is_found = np.logical_and.reduce([as_numpy(pc.is_in(rows[name], own)) for name, own in wanted.items()])
            if not is_found.any():
                return None
            if rows.schema != schema:
                rows = self.read(file, schema)
            places = from_numpy(np.flatnonzero(is_found))
            return FoundRows(file, rows.take(places), places)

        candidates = (file for file in files if all(may_hold(file, name) for name in ordered))
        yield from filter(None, self.engine.map(search, candidates))


class FileRows(Table):
    """A table that holds no rows itself, and reads them from data files at each pass."""

    def __init__(self, files: Files, listed: Sequence[DataFile], schema: pa.Schema) -> None:
        self._files = files
        self._listed = listed
        self.schema = schema
        self.rows = sum(file.rows for file in listed)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        return self._files.stream(self._listed, self.fields(columns))


def _cut(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[list[pa.RecordBatch], bool]]:
    """Yields each file's rows, and whether it is full. The same rows always give the same files."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        while len(batch):
            fitting = max(1, (FILE_BYTES - size) * len(batch) // max(1, batch.nbytes))
            part = batch[: min(FILE_ROWS - rows, fitting)]
            batch = batch[len(part) :]
            waiting.append(part)
            rows += len(part)
            size += part.nbytes
            if rows == FILE_ROWS or len(part) == fitting:
                yield waiting, True
                waiting = []
                rows = size = 0
    if waiting:
        yield waiting, False


def _encoded(rows: pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink, rows.schema, compression="zstd", dictionary_pagesize_limit=_DICTIONARY_BYTES, store_schema=False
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


def _sorted_integers(values: pa.Array) -> np.ndarray:
    return np.sort(as_numpy(values.drop_null().view(as_bits(values.type)).cast(pa.int64())))


def _ranges(rows: pa.RecordBatch) -> dict[str, tuple[int, int]]:
    ranges = {}
    for name, values in zip(rows.schema.names, rows.columns, strict=True):
        if _is_ranged(values) and values.null_count < len(values):
            ends = pc.min_max(values.view(as_bits(values.type)))
            ranges[name] = ends["min"].as_py(), ends["max"].as_py()
    return ranges
