"""A column of both tables, and what it takes for two of its cells to be equal.

Cells that are spelt alike are equal, unless the two sides write numbers or dates in different ways. So the type of
text is only looked into where some cells differ.
"""

import functools
from collections.abc import Callable

import pyarrow as pa

from assay.diffing.meanings import Meaning, Precision, Spelling
from assay.diffing.model import TypeChange
from assay.diffing.side_column import SideColumn
from assay.engine import Engine, Table
from assay.errors import AssayError
from assay.values.types import KIND_OF, Kind, Typing, stored_type

_TEXT = Typing("text")


class ColumnPair:
    def __init__(self, left: SideColumn, right: SideColumn) -> None:
        self.name = left.name
        self.left, self.right = self.sides = left, right
        self.has_null = not (left.format.is_grid or right.format.is_grid)
        """Whether both sides tell null from empty text."""
        self.spellings = self._spelling(left, right), self._spelling(right, left)
        self.is_json = (left.is_json or right.is_json) and left.type == right.type == pa.string()
        self.is_stored_alike = left.type == right.type and left.is_binary == right.is_binary
        self.notes: list[str] = []

    def _spelling(self, own: SideColumn, other: SideColumn) -> Spelling:
        is_file_text = own.kind is None or own.format.has_own_numbers
        return Spelling(
            has_null=self.has_null,
            is_padded=other.is_padded and is_file_text,
            is_hex=other.is_binary and is_file_text,
            is_bytes=own.is_binary and not (other.is_binary or other.kind is None or other.format.has_own_numbers),
        )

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
            is_text = any(pa.types.is_string(side.type) and side.kind != "number" for side in self.sides)
            return is_text and any(side.kind == "number" and stored_type(side.type) != "integer" for side in self.sides)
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
        is_declared = any(side.kind not in (None, "text") for side in self.sides)
        for side, typing in zip(self.sides, typings, strict=True):
            if typing.ambiguity and any(stored_type(each.type) for each in self.sides):
                where = f"The column {side.name!r} of {side.loaded.name}"
                raise AssayError(f"{where} cannot be compared. {typing.ambiguity} Or leave it out with --ignore.")
            if typing.ambiguity:
                self.notes.append(f"The column {self.name!r} is compared as text. {typing.ambiguity}")
                return Meaning("text", _TEXT), Meaning("text", _TEXT)
        left, right = (
            Meaning(kind, typing, is_declared, _precision(own, other))
            for typing, own, other in zip(typings, self.sides, reversed(self.sides), strict=True)
        )
        return left, right

    def _kind(self) -> Kind:
        if self.left.is_binary or self.right.is_binary:
            return "text"
        kinds: set[Kind] = {side.kind for side in self.sides if side.kind}
        if not kinds and not self.is_json:
            # One side is enough, since the damage to the other may be just what makes it text.
            kinds = {KIND_OF[side.typing.type] for side in self.sides}
        kinds.discard("text")
        if kinds == {"boolean", "number"}:  # MySQL's booleans are numbers, and so are SQLite's.
            return "boolean"
        return kinds.pop() if len(kinds) == 1 else "text"

    def as_spelt(self) -> list[Table]:
        """Gives each side's cells in one type, such that they are equal where they are spelt alike."""
        is_plain = self.is_exactly_typed or (self.left.type == self.right.type and pa.types.is_floating(self.left.type))
        pairs = zip(self.sides, self.spellings, strict=True)
        return [side.cells if is_plain else _mapped(side.cells, spelling) for side, spelling in pairs]

    def by_value(self, engine: Engine) -> list[Table]:
        """Gives each side's cells in one type, such that they are equal just where their values are."""
        if self.is_exactly_typed:
            return [side.cells for side in self.sides]
        if all(pa.types.is_signed_integer(side.type) for side in self.sides):
            return [side.cells.cast(pa.schema([(side.name, pa.int64())])) for side in self.sides]
        return self.as_values(engine)

    def as_values(self, engine: Engine) -> list[Table]:
        """Works as `by_value` does, and always gives the text of `Meaning.comparable`."""
        readers = zip(self.sides, self.spellings, self.meanings, strict=True)
        texts = [_mapped(side.cells, spelling, meaning.comparable) for side, spelling, meaning in readers]
        if not self.is_json:
            return texts
        return [engine.query(f"SELECT {tidy_json('c')} FROM t", {"t": []}, t=each.rename(["c"])) for each in texts]


def _precision(own: SideColumn, other: SideColumn) -> Precision:
    if other.format.is_grid and other.format.has_own_numbers and own.format != other.format:
        return "sheet"
    return "float" if own.kind is None and pa.types.is_float64(other.type) else "exact"


def tidy_json(text: str) -> str:
    """Writes SQL that sorts a document's keys and drops its spaces. That rounds long fractions, so they follow it."""
    long_numbers = rf"list_sort(regexp_extract_all({text}, '[\d.]{{17,}}'))::VARCHAR"
    return f"coalesce(try(json_normalize({text})) || {long_numbers}, {text})"


def _mapped(cells: Table, *steps: Callable[[pa.Array], pa.Array]) -> Table:
    schema = pa.schema([(cells.names[0], pa.string())])

    def kernel(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        return pa.record_batch([functools.reduce(lambda values, step: step(values), steps, batch[0])], schema)

    return cells.derive(schema, kernel)
