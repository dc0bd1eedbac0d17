"""Data frames: pandas, Polars, Arrow, and whatever else offers an Arrow stream."""

import datetime
import sys
from typing import Any

import pyarrow as pa

from assay.engine.table import rebatched
from assay.errors import AssayError
from assay.sources.model import Found, ReadContext, ReadLog, Stream


def find(frame: object, context: ReadContext) -> list[Found]:
    if not (hasattr(frame, "__arrow_c_stream__") or _is_a(frame, "polars", "LazyFrame")):
        raise AssayError(
            f"A {type(frame).__name__} is no table. Pass a path, a URL, or a pandas, Polars or Arrow table."
        )

    def read(log: ReadLog) -> Stream:
        log.reading.format = "frame"
        try:
            reader = pa.RecordBatchReader.from_stream(_exportable(frame))
        except pa.ArrowInvalid as error:
            raise AssayError(f"This {type(frame).__name__} is no table ({error}). Pass a data frame.") from None
        return Stream(reader.schema, rebatched(reader))

    return [Found("data", type(frame).__name__, read)]


def _is_a(value: object, library: str, name: str) -> bool:
    """Whoever made the value has imported its library, so there is no need to."""
    return library in sys.modules and isinstance(value, getattr(sys.modules[library], name))


def _exportable(frame: Any) -> Any:
    if _is_a(frame, "pandas", "Series") or _is_a(frame, "polars", "Series"):
        frame = frame.to_frame()
    if _is_a(frame, "polars", "LazyFrame"):
        frame = frame.collect()
    if _is_a(frame, "polars", "DataFrame"):
        return _from_polars(frame)
    return _from_pandas(frame) if _is_a(frame, "pandas", "DataFrame") else frame


def _from_polars(frame: Any) -> Any:
    polars = sys.modules["polars"]
    # Arrow has no type for these. Objects would arrive as their addresses in memory.
    objects = [
        polars.Series(column.name, _as_text(column.to_list())) for column in frame if column.dtype == polars.Object
    ]
    return frame.with_columns(*objects, polars.col(polars.Int128, polars.UInt128).cast(polars.String))


def _from_pandas(frame: Any) -> pa.Table:
    columns = []
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        # Unnamed whole numbers are row positions, which filtering and sorting leave behind.
        if level.name is None and (not len(level) or level.dtype.kind in "iu"):
            continue
        name = "index" if level.name is None else level.name
        values = level.to_series()
        if not _repeats_column(frame, name, values):  # as `set_index(drop=False)` leaves it
            columns.append((name, values))
    columns += frame.items()
    return pa.table([_from_series(values) for _, values in columns], names=[_label(name) for name, _ in columns])


def _repeats_column(frame: Any, name: object, values: Any) -> bool:
    return any(label == name and column.array.equals(values.array) for label, column in frame.items())


def _label(name: object) -> str:
    return ".".join(str(part) for part in name if part != "") if isinstance(name, tuple) else str(name)


def _from_series(series: Any) -> pa.Array:
    pandas = sys.modules["pandas"]
    if isinstance(series.dtype, pandas.SparseDtype):
        series = series.sparse.to_dense()
    if series.dtype == object and isinstance(next(iter(series.dropna()), None), pandas.Timestamp | pandas.Timedelta):
        series = series.infer_objects()  # Arrow would cut these objects to the microsecond
    dtype = series.cat.categories.dtype if series.dtype == "category" else series.dtype
    if not isinstance(dtype, pandas.PeriodDtype | pandas.IntervalDtype) and _is_of_one_type(series):
        try:
            return pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            pass
    return pa.array(_as_text(series.astype(object).where(series.notna(), None).tolist()), pa.string())


def _is_of_one_type(series: Any) -> bool:
    """Arrow would force a mix into one type: a timestamp among dates loses its time, and text among bytes its type."""
    if series.dtype != object:
        return True
    values = series.dropna()
    types = set(map(type, values))
    if types == {datetime.datetime}:  # one without a zone would be taken for UTC
        return len({value.tzinfo is None for value in values}) == 1
    return len(types) <= 1 and sys.modules["pandas"].Timestamp not in types


def _as_text(values: list[object]) -> list[str | None]:
    return [None if value is None else str(value).encode(errors="backslashreplace").decode() for value in values]
