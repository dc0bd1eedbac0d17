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
from assay.profiling.survey import ColumnSurvey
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

# Oddness says how odd a column would be as part of a primary key. It is near 0 for a leading `id`, and 7 for prose.
_OWN_ID, _OTHER_ID, _COUNTER = 0.7, 1, 1.5
_ODDNESS: dict[Kind, float] = {"whole": 2, "code": 2, "date": 2.4, "moment": 3, "words": 3, "boolean": 4}
UNLIKELY = 5
"""The oddness from which on a column is a measure or free text, and unique only by accident."""
_MEASURE, _FRACTION, _PROSE = 5.5, 6.0, 7
_FIRST_PLACE_BONUS, _LAST_PLACE_PENALTY = 0.5, 0.6
_HALF_PENALTY_POSITION = 3

_KINDS: dict[str, Kind] = {"date": "date", "timestamp": "moment", "time": "moment", "boolean": "boolean"}
_MOST_DIGITS = 38  # A decimal holds no more.
_SPACES_OF_PROSE = 5
_SPACED_SHARE_OF_WORDS = 0.2
"""Text is words, and no code, if more than this share of its values have a space."""
_SERIAL_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class KeyColumn:
    """What the search knows of one column. `label` is its name in the table, and `name` is that name taken apart."""

    loaded: Loaded = field(repr=False)
    label: str
    position: int
    name: names.ColumnName
    kind: Kind = "empty"
    typing: Typing = field(default_factory=lambda: Typing("empty"))
    filled: int = 0
    distinct: int = 0
    """This counts its texts, which are no fewer than its typed values."""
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
        held = self.distinct * len(self.numbers) / max(len(self.sample), 1)
        return min(held / ((high - low) // step + 1), 1)

    @functools.cached_property
    def is_own_id(self) -> bool:
        """Whether it is named as the id of its own table, as `id` or `order_id` is in `orders`."""
        name = self.name
        return name.is_marked and (not name.stem or names.points_to(name, self.table) >= names.LOOSE)

    @functools.cached_property
    def oddness(self) -> float:
        """How odd it would be as part of a primary key. Keys tend to come early in a table."""
        if not self.position:
            return self._oddness_anywhere() - _FIRST_PLACE_BONUS
        return self._oddness_anywhere() + _LAST_PLACE_PENALTY * self.position / (self.position + _HALF_PENALTY_POSITION)

    @property
    def is_serial(self) -> bool:
        """Whether it holds nearly every number of its span, and nearly each of them once."""
        return self.density > _SERIAL_SHARE and self.distinct > _SERIAL_SHARE * self.filled

    def _oddness_anywhere(self) -> float:
        if self.kind not in _ODDNESS:
            return _PROSE if self.kind == "prose" else _FRACTION
        if self.name.is_marked:
            return _OWN_ID if self.is_own_id else _OTHER_ID
        if self.kind == "whole" and self.name.is_measure:
            return _MEASURE
        if self.name.is_counter or (self.kind == "whole" and self.is_serial):
            return _COUNTER
        return _ODDNESS[self.kind]

    def comparable(self, cells: pa.Array) -> pa.Array:
        """Gives cells that are equal just where the typed values are. A cell that does not fit the type is its text."""
        if self.has_misfits or self.typing.type == "decimal":
            return self.comparable_text(cells)
        return convert(cells, self.typing).values

    def comparable_text(self, cells: pa.Array) -> pa.Array:
        """Gives text that is the same for equal values of any two columns, whatever their types."""
        converted = convert(cells, self.typing)
        text = _plain_text(converted.values)
        if converted.unreadable.any():
            return pc.if_else(from_numpy(converted.unreadable), pc.utf8_trim_whitespace(as_text(cells)), text)
        return text


def _whole(text: str) -> int | None:
    digits = text.removeprefix("-")
    return int(text) if digits.isascii() and digits.isdigit() and len(digits) <= _MOST_DIGITS + 1 else None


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


def compared(columns: Sequence[KeyColumn], beside: Sequence[KeyColumn] = ()) -> Table:
    """Gives columns of one table as `c0`, `c1` and so on. One becomes text if its partner `beside` has another type."""
    table = columns[0].loaded.table.select([column.label for column in columns])
    readers = [
        column.comparable if _type(column) == _type(other) else column.comparable_text
        for column, other in zip(columns, beside or columns, strict=True)
    ]

    def read(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        cells = [reader(column) for reader, column in zip(readers, batch.columns, strict=True)]
        return pa.RecordBatch.from_arrays(cells, [f"c{at}" for at in range(len(cells))])

    return table.derive(read(pa.RecordBatch.from_pylist([], table.schema), 0).schema, read)


def _type(column: KeyColumn) -> pa.DataType:
    return column.comparable(pa.nulls(0, column.loaded.table.schema.field(column.label).type)).type


def describe_columns(loaded: Loaded, context: ReadContext) -> list[KeyColumn]:
    hints, labels, engine = hints_for(loaded, context), loaded.table.names, context.engine

    def describe(column: KeyColumn) -> KeyColumn:
        return _described(column, CountedColumn(engine, loaded.table, column.label), hints)

    bare = [KeyColumn(loaded, labels[at], at, name) for at, name in enumerate(names.column_names(labels))]
    columns = []
    count_ahead(loaded.table, labels)
    # Threads would only make short columns wait for Python's lock.
    for column in engine.overlap(describe, bare) if loaded.table.rows > BATCH_ROWS // 8 else map(describe, bare):
        columns.append(column)
        context.progress(f"Counting {loaded.name}", len(columns), len(labels))
        if column.typing.ambiguity and column.kind in ("whole", "date", "moment"):
            loaded.log.notes.append(f"The column {column.label!r} is compared as text. {column.typing.ambiguity}")
    return columns


def _described(column: KeyColumn, counted: CountedColumn, hints: Hints) -> KeyColumn:
    if not (trial := Trial.of(counted, hints)) or (typed := infer(trial)).typing.type == "empty":
        return column
    found, typing = trial.survey, typed.typing
    is_huge = typing.type == "integer" and (typing.digits or 0) > _MOST_DIGITS
    if is_huge or typing.nanoseconds == "cut":
        typing = Typing("text", typing.placeholders)  # the typed view would round different values into one
    is_placeholder = np.array([text in typing.placeholders for text in found.suspects.trimmed.to_pylist()], bool)
    placeholders = found.suspects.where(is_placeholder)
    sample = Counted.joined([found.sample, found.suspects.where(~is_placeholder)])
    kind = _kind_of(typing, found, sample, counted)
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


def _kind_of(typing: Typing, found: ColumnSurvey, sample: Counted, counted: CountedColumn) -> Kind:
    if typing.type == "integer":
        return "whole"
    if typing.type == "decimal":
        is_whole = _are_whole(sample, typing) and all(counted.map(lambda values: _are_whole(values, typing)))
        return "whole" if is_whole else "fraction"
    if typing.type != "text":
        return _KINDS[typing.type]
    spaces = as_numpy(pc.count_substring(sample.trimmed, " "))
    if is_prose(found) or spaces.mean() >= _SPACES_OF_PROSE:
        return "prose"
    return "words" if (spaces > 0).mean() > _SPACED_SHARE_OF_WORDS else "code"


def _are_whole(values: Counted, typing: Typing) -> bool:
    """Programs that know no missing integer write ids as `17.0`."""
    floats = parse_numbers(values.trimmed, decimal_comma=typing.decimal_comma).floats
    return bool((floats == np.floor(floats)).all())
