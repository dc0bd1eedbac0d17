"""The keyword arguments that every analysis takes."""

import contextlib
import numbers
from collections.abc import Iterable, Iterator, Sequence
from typing import TypedDict

from assay import leftovers
from assay.engine import open_engine, parse_size
from assay.errors import AssayError
from assay.progress import Progress, silent
from assay.shortages import system_error
from assay.sources import ReadContext, ReadOptions, parse_sample
from assay.sources.csv.dialect import parse_delimiter


class ReadingKeywords(TypedDict, total=False):
    """Each keyword means what the command-line option of that name does. What is None is detected."""

    table: str | Sequence[str] | None
    delimiter: str | None
    encoding: str | None
    header_row: int | None
    header: bool
    day_first: bool | None
    latest_year: int | None
    decimal_comma: bool | None
    sample: str | None
    seed: int | None
    memory: str | None
    engine: str | None
    spark_url: str | None
    progress: Progress


_TYPES: list[tuple[tuple[str, ...], type, str]] = [
    (("header_row", "latest_year", "seed"), numbers.Integral, "a whole number"),
    (("delimiter", "encoding", "engine", "spark_url"), str, "text"),
    (("sample",), str, 'text, such as "random,1000"'),
    (("table",), Iterable, "a name, or a list of names"),
]


def check_type(keyword: str, value: object, kind: type, wanted: str) -> None:
    """Refuses an argument of the wrong type, which would fail later and less clearly. None is always allowed."""
    if value is not None and not isinstance(value, kind):
        raise AssayError(f"`{keyword}` takes {wanted}, not {type(value).__name__}.")


@contextlib.contextmanager
def read_context(reading: ReadingKeywords) -> Iterator[ReadContext]:
    """Opens the engine for one analysis. Its tables and spill files are gone once the block ends."""
    if unknown := reading.keys() - ReadingKeywords.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    for keywords, kind, wanted in _TYPES:
        for keyword in keywords:
            check_type(keyword, reading.get(keyword), kind, wanted)
    options, memory = read_options(reading), reading.get("memory")
    size = None if memory is None else parse_size(str(memory))
    leftovers.sweep()
    with open_engine(reading.get("engine"), reading.get("spark_url"), size) as engine:
        try:
            yield ReadContext(engine, options, reading.get("progress", silent))
        except OSError as error:
            raise system_error(error) from error


def read_options(reading: ReadingKeywords) -> ReadOptions:
    header_row, sample = reading.get("header_row"), reading.get("sample")
    if header_row is not None and (header_row < 1 or not reading.get("header", True)):
        raise AssayError("--header-row counts lines from 1, and does not go with --no-header.")
    if (latest_year := reading.get("latest_year")) is not None and not 1000 <= latest_year <= 9999:
        raise AssayError("The latest year has four digits, as in 2030.")
    return ReadOptions(
        tables=as_tuple(reading.get("table")),
        delimiter=parse_delimiter(reading.get("delimiter")),
        encoding=reading.get("encoding"),
        header_row=header_row if reading.get("header", True) else 0,
        day_first=reading.get("day_first"),
        latest_year=latest_year,
        decimal_comma=reading.get("decimal_comma"),
        sample=None if sample is None else parse_sample(sample, reading.get("seed")),
    )


def as_tuple(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())
