"""A column of both tables, and what it takes for two of its cells to be equal.

Cells that are spelt alike are equal, unless the two sides write numbers or dates in different ways. So the type of
text is only looked into where some cells differ.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from assay.diffing.meanings import Meaning
from assay.diffing.model import TypeChange
from assay.engine import Engine, Table
from assay.errors import AssayError
from assay.profiling.counted import CountedColumn
from assay.profiling.inference import infer
from assay.profiling.survey import survey
from assay.profiling.table import hints_for
from assay.profiling.typed import Trial
from assay.profiling.typings import typing_as
from assay.sources import Found, Loaded, ReadContext, formats
from assay.sources.databases.source_table import database_table
from assay.sources.stored import Stored
from assay.values.counted import as_text
from assay.values.types import KIND_OF, Kind, Typing, stored_type

_TEXT = Typing("text")


class SideColumn:
    """One side's column."""

    def __init__(self, found: Found, loaded: Loaded, name: str, context: ReadContext) -> None:
        self.loaded, self.name, self._context = loaded, name, context
        self.cells = loaded.table.select([name])
        self.type = self.cells.schema[0].type
        self.has_null = not formats.named(loaded.log.reading.format).is_grid
        stored = loaded.log.stored.get(name, Stored())
        self.is_json = not stored.kinds.isdisjoint(["nested", "array"])
        value_type = stored_type(self.type)
        self.kind: Kind | None = KIND_OF[value_type] if value_type else None
        """The kind of value that its source declares, if any."""
        if not self.kind and stored.type not in (None, pa.null()) and not _stands_in_for_values(found, name):
            self.kind = "text"

    @property
    def type_name(self) -> str | None:
        if pa.types.is_timestamp(self.type):
            return "timestamp with a zone" if self.type.tz else "timestamp"
        if pa.types.is_floating(self.type):
            return "32-bit float" if pa.types.is_float32(self.type) else "float"
        return stored_type(self.type) or (None if self.is_json else self.kind)

    @functools.cached_property
    def typing(self) -> Typing:
        if value_type := stored_type(self.type):
            return Typing(value_type)
        return infer(self._trial).typing if self._trial else Typing("empty")

    def typing_as(self, kind: Kind) -> Typing:
        """Gives the notation of those cells that are of this kind, however few they are."""
        if not pa.types.is_string(self.type) or not self._trial or KIND_OF[self.typing.type] == kind:
            return self.typing
        return typing_as(self._trial, kind)

    @functools.cached_property
    def _trial(self) -> Trial | None:
        counted = CountedColumn(self._context.engine, self.loaded.table, self.name)
        found = survey(counted, top=1)
        return Trial(counted, found, hints_for(self.loaded, self._context), top=1) if found else None


def _stands_in_for_values(found: Found, name: str) -> bool:
    """A database sends as text the numbers and dates that no Arrow type holds, and so does SQLite all its dates."""
    there = database_table(found)
    columns = [column for column in there.table.columns if column.name == name] if there else []
    return any(column.mark or column.misfit for column in columns)


@dataclass(frozen=True)
class Spelling:
    """Writes cells as text. It is small enough for a kernel to take along."""

    has_null: bool
    """Whether both sides tell null from empty text."""

    def __call__(self, cells: pa.Array) -> pa.Array:
        text = as_text(cells)
        if self.has_null or pc.min(pc.binary_length(text)).as_py():
            return text
        return pc.if_else(pc.equal(text, ""), None, text)


class ColumnPair:
    def __init__(self, left: SideColumn, right: SideColumn) -> None:
        self.name = left.name
        self.left, self.right = self.sides = left, right
        self.spelling = Spelling(left.has_null and right.has_null)
        self.is_json = (left.is_json or right.is_json) and left.type == right.type == pa.string()
        self.notes: list[str] = []

    @property
    def type_change(self) -> TypeChange | None:
        left, right = self.left.type_name, self.right.type_name
        return TypeChange(self.name, left, right) if left and right and left != right else None

    @property
    def is_exactly_typed(self) -> bool:
        """Whether both sides have one type, in which each value has only one form. A float has two zeros."""
        kind = self.left.type
        is_exact = not (pa.types.is_string(kind) or pa.types.is_floating(kind) or pa.types.is_decimal256(kind))
        return bool(kind == self.right.type and is_exact)

    @property
    def may_differ_in_notation(self) -> bool:
        """Whether the two sides could mean different things even if every cell is spelt alike, as with `1.234`."""
        if self.left.kind or self.right.kind:
            types = {side.kind and stored_type(side.type) for side in self.sides}
            return types == {None, "decimal"}
        return self.left.loaded.log.reading.delimiter != self.right.loaded.log.reading.delimiter

    @property
    def differs_in_notation(self) -> bool:
        left, right = (meaning.typing for meaning in self.meanings)
        return (left.decimal_comma, left.day_first) != (right.decimal_comma, right.day_first)

    @functools.cached_property
    def meanings(self) -> tuple[Meaning, Meaning]:
        """How to read each side. For text, finding that out takes a pass over the column."""
        kind = self._kind()
        typings = [_TEXT if kind == "text" else side.typing_as(kind) for side in self.sides]
        is_typed = any(stored_type(side.type) for side in self.sides)
        for side, typing in zip(self.sides, typings, strict=True):
            if typing.ambiguity and is_typed:
                raise AssayError(
                    f"The column {side.name!r} of {side.loaded.name} cannot be compared. {typing.ambiguity}"
                )
            if typing.ambiguity:
                self.notes.append(f"The column {self.name!r} is compared as text. {typing.ambiguity}")
                return Meaning("text", _TEXT), Meaning("text", _TEXT)
        left, right = (Meaning(kind, typing, has_currency=not is_typed) for typing in typings)
        return left, right

    def _kind(self) -> Kind:
        typed: set[Kind] = {side.kind for side in self.sides if side.kind and side.kind != "text"}
        if typed == {"boolean", "number"}:  # MySQL's booleans are numbers, and so are SQLite's.
            return "boolean"
        if not typed and not (self.left.kind or self.right.kind or self.is_json):
            # One side is enough, since the damage to the other may be just what makes it text.
            typed = {KIND_OF[side.typing.type] for side in self.sides} - {"text"}
        return typed.pop() if len(typed) == 1 else "text"

    def as_spelt(self) -> list[Table]:
        """Gives each side's cells in one type, such that they are equal where they are spelt alike."""
        is_plain = self.is_exactly_typed or (self.left.type == self.right.type and pa.types.is_floating(self.left.type))
        return [side.cells if is_plain else _mapped(side.cells, self.spelling) for side in self.sides]

    def by_value(self, engine: Engine) -> list[Table]:
        """Gives each side's cells in one type, such that they are equal just where their values are."""
        if self.is_exactly_typed:
            return [side.cells for side in self.sides]
        if all(pa.types.is_signed_integer(side.type) for side in self.sides):
            return [side.cells.cast(pa.schema([(side.name, pa.int64())])) for side in self.sides]
        pairs = zip(self.sides, self.meanings, strict=True)
        texts = [_mapped(side.cells, self.spelling, meaning.comparable) for side, meaning in pairs]
        if not self.is_json:
            return texts
        return [engine.query(f"SELECT {tidy_json('c')} FROM t", {"t": []}, t=each.rename(["c"])) for each in texts]


def tidy_json(text: str) -> str:
    """Writes SQL that sorts a document's keys and drops its spaces. DuckDB would round a fraction of many digits."""
    is_risky = rf"regexp_matches({text}, '[\d.]{{17}}')"
    return f"if({is_risky}, {text}, coalesce(try(json_normalize({text})), {text}))"


def _mapped(cells: Table, *steps: Callable[[pa.Array], pa.Array]) -> Table:
    schema = pa.schema([(cells.names[0], pa.string())])

    def kernel(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        return pa.record_batch([functools.reduce(lambda values, step: step(values), steps, batch[0])], schema)

    return cells.derive(schema, kernel)
