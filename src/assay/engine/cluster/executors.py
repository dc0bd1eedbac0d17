"""Runs on Spark's executors, where it turns Spark's rows into a task's pieces and back."""

import functools
import gc
import importlib.metadata
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine.cluster.backend import Piece
from assay.engine.cluster.pickles import unpack
from assay.engine.table import in_groups

_SCHEMA = pa.schema([("part", pa.int32()), ("lane", pa.int64()), ("place", pa.int64()), ("data", pa.binary())])
_BATCH_BYTES = 1 << 20


@functools.cache
def versions() -> str:
    """Returns the versions of the packages that could change an answer."""
    return ", ".join(f"{name} {importlib.metadata.version(name)}" for name in ("assay-dq", "duckdb", "pyarrow"))


@functools.cache
def _freeze_imports() -> None:
    """Hides all that has been imported from the garbage collector, which Spark runs after each task."""
    gc.freeze()


def run(task: bytes, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    work = unpack(task)
    _freeze_imports()
    made = work(piece for batch in batches for piece in _pieces(batch))
    return map(as_batch, in_groups(made, _BATCH_BYTES, lambda piece: len(piece.data)))


def _pieces(batch: pa.RecordBatch) -> Iterator[Piece]:
    *labels, blobs = batch.columns
    return map(Piece, *(label.to_pylist() for label in labels), (blob.as_buffer() for blob in blobs))


def as_batch(pieces: Sequence[Piece]) -> pa.RecordBatch:
    """Returns Spark's rows for the pieces. The data of a single piece is not copied."""
    *labels, blobs = zip(*pieces, strict=True)
    offsets = pa.py_buffer(np.cumsum([0, *map(len, blobs)], dtype=np.int32))
    data = blobs[0] if len(blobs) == 1 else pa.py_buffer(b"".join(blobs))
    return pa.record_batch([*labels, pa.Array.from_buffers(pa.binary(), len(blobs), [None, offsets, data])], _SCHEMA)
