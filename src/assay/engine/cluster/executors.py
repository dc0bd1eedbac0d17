"""Between Spark's rows and a task's pieces."""

import functools
import gc
import importlib.metadata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine.cluster.backend import Piece
from assay.engine.cluster.packing import unpack

_SCHEMA = pa.schema([("part", pa.int32()), ("lane", pa.int64()), ("place", pa.int64()), ("data", pa.binary())])
_BATCH_BYTES = 1 << 20


@functools.cache
def versions() -> str:
    """Of all that could change an answer."""
    return ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("assay-dq", "duckdb", "pyarrow"))


@functools.cache
def _settle() -> None:
    """Spark collects the garbage after each task, which would look through all that has been imported."""
    gc.freeze()


def run(task: bytes, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    work, waiting, size = unpack(task), [], 0
    _settle()
    for piece in work(piece for batch in batches for piece in _pieces(batch)):
        waiting.append(piece)
        if (size := size + len(piece.data)) >= _BATCH_BYTES:
            yield as_batch(waiting)
            waiting, size = [], 0
    if waiting:
        yield as_batch(waiting)


def _pieces(batch: pa.RecordBatch) -> Iterator[Piece]:
    return map(Piece, *(column.to_pylist() for column in batch.columns[:3]), (cell.as_buffer() for cell in batch[3]))


def as_batch(pieces: Sequence[Piece]) -> pa.RecordBatch:
    *labels, blobs = zip(*pieces, strict=True)
    offsets = pa.py_buffer(np.cumsum([0, *map(len, blobs)], dtype=np.int32))
    data = blobs[0] if len(blobs) == 1 else pa.py_buffer(b"".join(blobs))
    return pa.record_batch([*labels, pa.Array.from_buffers(pa.binary(), len(blobs), [None, offsets, data])], _SCHEMA)
