"""Spark as the backend. It sees three numbers and a blob in each row, through the DataFrame API alone."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import reduce
from typing import TYPE_CHECKING

import pyarrow as pa

from assay.engine.cluster.backend import START, Piece
from assay.engine.cluster.executors import as_batch, versions
from assay.errors import AssayError, first_line
from assay.startup import allow_pandas

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from assay.engine.cluster.sessions import Session

_COLUMNS = "part int, lane long, place long, data binary"
_SETTINGS = {
    # A partition must stay one part.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.unionOutputPartitioning": "false",
    # Rows are few and large: generating code for them takes longer than it saves.
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",  # an internal setting: a Spark without it only takes longer
    # Plans are many and plain: nothing is to be inferred from them, or shown.
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.execution.pandas.udf.buffer.size": str(1 << 20),  # for the socket of any task that takes Arrow
    "spark.sql.execution.arrow.maxBytesPerBatch": "4m",
    "spark.sql.execution.arrow.useLargeVarTypes": "false",
}
_INSTALL = "Install the same Assay for each executor's Python, and name that Python in PYSPARK_PYTHON."


class Spark:
    """A `Backend` whose frames are DataFrames. It turns Spark's errors into one line that says what to do."""

    def __init__(self, url: str | None, memory: int) -> None:
        allow_pandas()
        from assay.engine.cluster.sessions import open_session

        self._is_closed = False
        with self._explained():
            self._session: Session = open_session(url, memory)
            self._spark = self._session.spark
            for name, value in _SETTINGS.items():
                self._spark.conf.set(name, value)
            self._is_durable = bool(self._spark.conf.get("spark.checkpoint.dir", None))

    @property
    def slots(self) -> int:
        with self._explained():
            return self._session.slots()

    def start(self, parts: Sequence[int]) -> "DataFrame":
        with self._explained():
            return self._spark.range(0, len(parts), 1, len(parts)).selectExpr(
                f"array({_listed(parts)})[id] AS part", f"{START}L AS lane", "0L AS place", "X'' AS data"
            )

    def upload(self, pieces: Sequence[Piece]) -> "DataFrame":
        with self._explained():
            return self._kept(self._spark.createDataFrame(pa.table(as_batch(pieces))).coalesce(1), eager=True)

    def apply(self, frame: "DataFrame", task: bytes) -> "DataFrame":
        with self._explained():
            return frame.mapInArrow(_entry(task), _COLUMNS)

    def union(self, frames: Sequence["DataFrame"]) -> "DataFrame":
        if len(frames) > 2:  # in halves, since Spark goes through a plan by recursion
            middle = len(frames) // 2
            frames = [self.union(frames[:middle]), self.union(frames[middle:])]
        with self._explained():
            return reduce(lambda first, second: first.union(second), frames)

    def shuffle(self, frame: "DataFrame", parts: int) -> "DataFrame":
        with self._explained():
            return frame.repartitionById(parts, "part")

    def coalesce(self, frame: "DataFrame", partitions: int) -> "DataFrame":
        with self._explained():
            return frame.coalesce(partitions)

    def keep(self, frame: "DataFrame") -> "DataFrame":
        with self._explained():
            return self._kept(frame, eager=self._is_durable)

    def _kept(self, frame: "DataFrame", *, eager: bool) -> "DataFrame":
        return self._session.checkpoint(frame, is_durable=self._is_durable, eager=eager)

    def pick(self, frame: "DataFrame", lanes: Collection[int], parts: Collection[int] | None = None) -> "DataFrame":
        condition = f"lane IN ({_listed(lanes)})"
        if parts:
            condition += f" AND part IN ({_listed(parts)})"
        with self._explained():
            return frame.where(condition)

    def collect(self, frame: "DataFrame") -> list[Piece]:
        with self._explained():
            return [Piece(part, lane, place, pa.py_buffer(data)) for part, lane, place, data in frame.collect()]

    def stream(self, frame: "DataFrame") -> Iterator[Piece]:
        with self._explained():
            for part, lane, place, data in self._session.rows(frame):
                yield Piece(part, lane, place, pa.py_buffer(data))

    def close(self) -> None:
        self._is_closed = True
        self._session.close()

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        from py4j.protocol import Py4JError  # type: ignore[import-untyped]
        from pyspark.errors import PySparkException

        if self._is_closed:
            raise AssayError("The work on Spark was cancelled.")
        try:
            yield
        except (Py4JError, PySparkException, ConnectionError) as error:
            raise AssayError(_explanation(str(error))) from error


def _explanation(text: str) -> str:
    if found := re.search(r"ImportError: Assay: (.*)", text):
        return f"{found[1]} {_INSTALL}"
    if re.search(r"PYTHON_VERSION_MISMATCH|Cannot run program|ModuleNotFoundError|PACKAGE_NOT_INSTALLED", text):
        return f"Spark's executors lack the Python that Assay runs on, or its packages. {_INSTALL}"
    if "OutOfMemoryError" in text:
        return "Spark ran out of memory. Raise spark.executor.memory, or --memory with a local master."
    causes = re.findall(r"(?:Exception|Error): (.+)", text) or [first_line(text)]
    return f"Spark failed: {causes[0].strip().rstrip('.')[:400]}. Its own logs say more."


def _listed(numbers: Collection[int]) -> str:
    return ", ".join(map(str, numbers))


def _entry(task: bytes) -> Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]:
    """The function that executors call is nested, and so pickled as code. It can then report that they lack Assay."""
    wanted = versions()

    def enter(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        try:
            from assay.engine.cluster import executors
        except ImportError as error:
            raise ImportError(f"Assay: Spark's executors cannot import {error.name}.") from None
        if executors.versions() != wanted:
            raise ImportError(f"Assay: Spark's executors have {executors.versions()}, but this machine {wanted}.")
        yield from executors.run(task, batches)

    return enter
