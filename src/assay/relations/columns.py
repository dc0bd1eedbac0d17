"""Columns as the search for keys sees them: a few facts about each, and cells that compare by their typed value."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import BATCH_ROWS, Table, count_ahead
from assay.profiling.counted import CountedColumn
from assay.profiling.inference import infer
from assay.profiling.patterns import is_prose
from assay.profiling.survey import survey
from assay.profiling.table import hints_for
from assay.profiling.typed import Hints, Trial
from assay.relations import names
from assay.sources import Loaded, ReadContext
from assay.values.buffers import Ints, as_numpy, from_numpy
from assay.values.conversion import convert
from assay.values.counted import Counted, as_text
from assay.values.numbers import parse_numbers
from assay.values.types import Typing

Kind = Literal["whole", "fraction", "code", "words", "prose", "date", "moment", "boolean", "empty"]
"""`code` is text without spaces."""

_KINDS: dict[str, Kind] = {"date": "date", "timestamp": "moment", "time": "moment", "boolean": "boolean"}
_ODDNESS: dict[Kind, float] = {"whole": 2, "code": 2, "date": 2.4, "moment": 3, "words": 3, "boolean": 4}
_MOST_DIGITS = 38
_SPACES_OF_PROSE = 5
UNLIKELY = 5
"""The oddness from which on a column is a measure or free text, and unique only by accident."""


@dataclass(frozen=True, eq=False)
class Column:
    loaded: Loaded = field(repr=False)
    label: str
    position: int
    name: names.Name
    kind: Kind = "empty"
    typing: Typing = field(default_factory=lambda: Typing("empty"))
    filled: int = 0
    distinct: int = 0
    """Of its texts, so no fewer than of its typed values."""
    equal_pairs: float = 0
    """The chance that two rows agree."""
    has_misfits: bool = False
    sample: list[str] = field(default_factory=list, repr=False)
    """A few hundred of its values, as `comparable_text` writes them. Frequent ones are likelier to be among them."""
    sample_counts: Ints = field(default_factory=lambda: np.zeros(0, np.int64), repr=False)
    ends: tuple[str, ...] = ()
    """Its least and greatest value."""

    def __getstate__(self) -> dict[str, object]:
        """A kernel takes along only what it needs to read cells."""
        return {"label": self.label, "typing": self.typing, "has_misfits": self.has_misfits}

    @property
    def table(self) -> str:
        return self.loaded.name

    @property
    def missing(self) -> int:
        return self.loaded.table.rows - self.filled

    @functools.cached_property
    def numbers(self) -> dict[int, int]:
        """The sampled values that are whole numbers, even in a text column, by their place in the sample."""
        return {at: number for at, text in enumerate(self.sample) if (number := _whole(text)) is not None}

    @functools.cached_property
    def span(self) -> tuple[int, int]:
        numbers = [*self.numbers.values(), *(number for text in self.ends if (number := _whole(text)) is not None)]
        return min(numbers, default=0), max(numbers, default=0)

    @functools.cached_property
    def density(self) -> float:
        """The share that it holds of the numbers in its span. Ids that go 10, 20, 30 leave none out."""
        low, high = self.span
        step = math.gcd(*(number - low for number in self.numbers.values())) or 1
        return min(self.distinct * len(self.numbers) / max(len(self.sample), 1) / ((high - low) // step + 1), 1)

    @functools.cached_property
    def is_own_id(self) -> bool:
        """Named as the id of its own table."""
        name = self.name
        return name.is_marked and (not name.stem or names.points_to(name, self.table) >= names.LOOSE)

    @functools.cached_property
    def oddness(self) -> float:
        """How odd it would be as part of a primary key: from near 0 for a leading `id`, to 7 for free text."""
        if self.kind not in _ODDNESS:
            base = 7 if self.kind == "prose" else 6.0
        elif self.name.is_marked:
            base = 0.7 if self.is_own_id else 1
        elif self.kind == "whole" and self.name.is_measure:
            base = UNLIKELY + 0.5
        else:
            base = 1.5 if self.name.is_counter or self._is_serial else _ODDNESS[self.kind]
        return base + (0.6 * self.position / (self.position + 3) if self.position else -0.5)

    @property
    def _is_serial(self) -> bool:
        return self.kind == "whole" and self.density > 0.9 and self.distinct > 0.9 * self.filled

    def comparable(self, cells: pa.Array) -> pa.Array:
        """Equal just where the typed values are. Null where missing; a cell that does not fit the type is its text."""
        if self.has_misfits or self.typing.type == "decimal":
            return self.comparable_text(cells)
        return convert(cells, self.typing).values

    def comparable_text(self, cells: pa.Array) -> pa.Array:
        """The same for equal values of any two columns."""
        converted = convert(cells, self.typing)
        text = _plain_text(converted.values)
        if converted.unreadable.any():
            return pc.if_else(from_numpy(converted.unreadable), pc.utf8_trim_whitespace(as_text(cells)), text)
        return text


def _whole(text: str) -> int | None:
    digits = text.removeprefix("-")
    return int(text) if digits.isascii() and digits.isdigit() and len(digits) < 40 else None


def _plain_text(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**63))
        return pc.coalesce(as_text(pc.if_else(is_whole, values, None).cast(pa.int64())), as_text(values))
    text = as_text(values)
    if pa.types.is_decimal(values.type) and values.type.scale > 0:
        return _without_zeros(text)
    return text


def _without_zeros(decimals: pa.Array) -> pa.Array:
    """Arrow writes every digit of the scale, and the smallest numbers with an exponent."""
    trimmed = pc.utf8_rtrim(pc.utf8_rtrim(decimals, "0"), ".")
    return pc.if_else(
        pc.starts_with(decimals, "0E"), "0", pc.if_else(pc.match_substring(decimals, "E"), decimals, trimmed)
    )


def compared(columns: Sequence[Column], beside: Sequence[Column] = ()) -> Table:
    """Some columns of one table as `c0`, `c1` and so on, as text where they must be to compare with those `beside`."""
    table = columns[0].loaded.table.select([column.label for column in columns])
    readers = [
        column.comparable if _type(column) == _type(other) else column.comparable_text
        for column, other in zip(columns, beside or columns, strict=True)
    ]

    def read(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        cells = [reader(column) for reader, column in zip(readers, batch.columns, strict=True)]
        return pa.RecordBatch.from_arrays(cells, [f"c{at}" for at in range(len(cells))])

    return table.derive(read(pa.RecordBatch.from_pylist([], table.schema), 0).schema, read)


def _type(column: Column) -> pa.DataType:
    return column.comparable(pa.nulls(0, column.loaded.table.schema.field(column.label).type)).type


def describe_columns(loaded: Loaded, context: ReadContext) -> list[Column]:
    hints, labels, engine = hints_for(loaded, context), loaded.table.names, context.engine

    def describe(column: Column) -> Column:
        return _described(column, CountedColumn(engine, loaded.table, column.label), hints)

    bare = [Column(loaded, labels[at], at, name) for at, name in enumerate(names.column_names(labels))]
    columns = []
    count_ahead(loaded.table, labels)
    # Threads would only make short columns wait for Python's lock.
    for column in engine.overlap(describe, bare) if loaded.table.rows > BATCH_ROWS // 8 else map(describe, bare):
        columns.append(column)
        context.progress(f"Counting {loaded.name}", len(columns), len(labels))
        if column.typing.ambiguity and column.kind in ("whole", "date", "moment"):
            loaded.log.notes.append(f"The column {column.label!r} is compared as text. {column.typing.ambiguity}")
    return columns


def _described(column: Column, counted: CountedColumn, hints: Hints) -> Column:
    found = survey(counted, top=1)
    if found is None or (typed := infer(Trial(counted, found, hints, top=1))).typing.type == "empty":
        return column
    typing = typed.typing
    is_huge = typing.type == "integer" and (typing.digits or 0) > _MOST_DIGITS
    if is_huge or typing.nanoseconds == "cut":
        typing = Typing("text", typing.placeholders)  # the typed view would round different values into one
    is_placeholder = np.array([text in typing.placeholders for text in found.suspects.trimmed.to_pylist()], bool)
    placeholders = found.suspects.where(is_placeholder)
    sample = Counted.joined([found.sample, found.suspects.where(~is_placeholder)])
    if typing.type in ("integer", "decimal"):
        is_whole = typing.type == "integer" or (
            _are_whole(sample, typing) and all(counted.map(lambda values: _are_whole(values, typing)))
        )
        kind: Kind = "whole" if is_whole else "fraction"
    elif typing.type == "text":
        spaces = as_numpy(pc.count_substring(sample.trimmed, " "))
        is_long = is_prose(found) or spaces.mean() >= _SPACES_OF_PROSE
        kind = "prose" if is_long else "words" if 5 * np.count_nonzero(spaces) > len(sample) else "code"
    else:
        kind = _KINDS[typing.type]
    ends = tuple(end.partition(".")[0] if kind == "whole" else end for end in (typed.min, typed.max) if end)
    if typing.ambiguity:  # a guess could make different cells equal, or equal cells of two columns different
        typing, ends = Typing("text", typing.placeholders, ambiguity=typing.ambiguity), ()
    pairs = sum(counted.map(lambda values: float(np.dot(values.counts, values.counts - 1.0))))
    column = replace(
        column,
        kind=kind,
        typing=typing,
        filled=found.filled - placeholders.rows,
        distinct=found.distinct - len(placeholders),
        equal_pairs=pairs / max(counted.rows * (counted.rows - 1), 1),
        has_misfits=typed.invalid.rows > 0,
        ends=ends,
    )
    texts = column.comparable_text(sample.text).fill_null("").to_pylist()
    return replace(column, sample=texts, sample_counts=sample.counts)


def _are_whole(values: Counted, typing: Typing) -> bool:
    """Programs that know no missing integer write ids as `17.0`."""
    floats = parse_numbers(values.trimmed, decimal_comma=typing.decimal_comma).floats
    return bool((floats == np.floor(floats)).all())
