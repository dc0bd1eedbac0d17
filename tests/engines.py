"""The cluster engine without a cluster: tiny parts, tasks that are really pickled, and a driver that holds little."""

import contextlib
import functools
import itertools
import random

import pyarrow as pa
import pytest

from assay.engine import BATCH_ROWS
from assay.engine.cluster.backend import START, Piece
from assay.engine.cluster.engine import ClusterEngine
from assay.engine.cluster.limits import PartLimits
from assay.engine.cluster.pickles import unpack
from assay.engine.cluster.spark import Spark
from assay.engine.cluster.spread import Spread
from assay.engine.table import Held

PARTS = 3


class InProcess:
    """A frame is a function that gives its partitions."""

    slots = PARTS

    def start(self, parts):
        return lambda: [[Piece(part, START, 0, pa.py_buffer(b""))] for part in parts]

    def upload(self, pieces):
        return lambda: [pieces]

    def apply(self, frame, task):
        return lambda: [list(unpack(task)(iter(partition))) for partition in frame()]

    def union(self, frames):
        return lambda: [partition for frame in frames for partition in frame()]

    def shuffle(self, frame, parts):
        def partitions():
            pieces = self.collect(frame)
            random.Random(0).shuffle(pieces)
            assert all(0 <= piece.part < parts for piece in pieces)
            return [[piece for piece in pieces if piece.part == part] for part in range(parts)]

        return partitions

    def coalesce(self, frame, partitions):
        def merged():
            old = frame()[::-1]
            return [list(itertools.chain.from_iterable(old[at::partitions])) for at in range(partitions)]

        return merged

    def keep(self, frame):
        return functools.cache(frame)

    def pick(self, frame, lanes, parts=None):
        def is_picked(piece):
            return piece.lane in lanes and (parts is None or piece.part in parts)

        return lambda: [list(filter(is_picked, partition)) for partition in frame()]

    def collect(self, frame):
        return list(itertools.chain.from_iterable(frame()))

    def stream(self, frame):
        return iter(self.collect(frame))

    def close(self):
        pass


class TinyLimits(PartLimits):
    def is_small(self, table):
        return table.rows <= 2

    def parts_to_read(self, size):
        return PARTS

    def tasks_to_look_at(self, table):
        return 2

    def parts_of(self, batches):
        for batch in batches:
            step = -(-len(batch) // PARTS)
            yield from (Held(batch.schema, [batch[start : start + step]]) for start in range(0, len(batch), step))


class StrictEngine(ClusterEngine):
    name = "duckdb"  # it stands in for that one

    def query(self, sql, split=None, /, **tables):
        if split is None and any(getattr(table, "is_spread", False) for table in tables.values()):
            raise AssertionError("Say how this query splits, or with {} that it is small enough for one machine.")
        return super().query(sql, split, **tables)


def parts_engine(memory=None, backend=None):
    backend = backend or InProcess()
    return StrictEngine(backend, memory, TinyLimits(backend))


@contextlib.contextmanager
def running_spark(url="local[2]"):
    """A backend that outlasts the engines which use it."""
    pytest.importorskip("pyspark")
    backend = Spark(url, memory=2 * 10**9)
    close, backend.close = backend.close, lambda: None
    try:
        yield backend
    finally:
        close()


def _refuse_batches(table, columns=None):
    raise AssertionError("A table was pulled to the driver. Use the engine; or to_arrow if it is small, or stream.")


def _only_if_small(table, to_arrow=Spread.to_arrow):
    assert table.rows <= 2 * BATCH_ROWS, "A large table was pulled to the driver."
    return to_arrow(table)


Spread.batches, Spread.to_arrow = _refuse_batches, _only_if_small
