"""How a source stores each column. Readers note what a table's flat columns of text cannot, and writers put it back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.values.buffers import Bools, as_numpy, matches

Kind = Literal["number", "non_finite", "float", "boolean", "array", "nested", "moment", "time", "duration"]

NOT_CALCULATED = "#NOT-CALCULATED"
"""What is read for a formula that has no stored result."""

_CLOCK = r":[0-5]\d:[0-5]\d(?:\.\d{1,3}0*)?"
# Brackets are not counted here: `json_valid` does that, but it lets a comma pass before a closing one.
_NESTED = r'[\[{](?:[ \]}]|[,:]? *(?:"(?:[^"\\\x00-\x1f]|\\.)*"|[-+.\deE\[{]|true|false|null%s))*'
SPELLINGS: dict[Kind, str] = {
    "number": r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?",
    "non_finite": "NaN|-?Infinity",
    "float": r"-?(?:0|[1-9]\d{0,15})(?:\.\d+)?(?:e[-+]\d+)?",
    "boolean": "true|false|TRUE|FALSE",
    "array": _NESTED % "|NaN|Infinity",  # as a JSON file had it
    "nested": _NESTED % "",
    "moment": rf"\d{{4}}-\d\d-\d\d(?: \d\d{_CLOCK})?",
    "time": rf"(?:[01]\d|2[0-3]){_CLOCK}",
    "duration": rf"-?\d{{1,7}}{_CLOCK}",
}


@dataclass(frozen=True)
class Stored:
    """What a source knows of one column besides the text of its cells."""

    heading: str | None = None
    """The column's cell in the header, which may be empty or repeat another."""
    path: tuple[str, ...] = ()
    """The JSON keys or struct fields that lead to the column."""
    blanks: tuple[str | None, ...] = ()
    """For each of those keys, the JSON that most often stands for no value, or None if the key is mostly left out."""
    type: pa.DataType | None = None
    """The column's type, in a source that has types."""
    kinds: frozenset[Kind] = frozenset()
    """The kinds of value that its cells held, besides text."""
    decimal_comma: bool = False
    look_alikes: pa.Array | None = None
    """Texts that are spelt like one of those kinds, such as the JSON string `"12"` among numbers."""
    is_ambiguous: bool = False
    """Whether one spelling was text in some cells and not in others."""
    has_uncalculated: bool = False
    """Whether some of its cells were formulas without a stored result."""
    is_sent_as_text: bool = False
    """Whether a database declares another type, and only sends it as text, as it does a `numeric` without a size."""

    @property
    def is_declared_text(self) -> bool:
        return self.type in (pa.string(), pa.large_string(), pa.string_view()) and not self.is_sent_as_text

    @property
    def is_binary(self) -> bool:
        """Whether its text is the hexadecimal spelling of bytes."""
        return self.type is not None and holds_bytes(self.type)

    def spelt(self, text: pa.Array, kinds: Iterable[Kind]) -> Bools:
        """Marks the cells that are to be written as one of these kinds."""
        if not (own := self.kinds.intersection(kinds)):
            return np.zeros(len(text), bool)
        fits = matches(text.fill_null(""), spelling(own, decimal_comma=self.decimal_comma))
        return fits if self.look_alikes is None else fits & ~as_numpy(pc.is_in(text, self.look_alikes))


def spelling(kinds: Iterable[Kind], *, decimal_comma: bool = False) -> str:
    """Returns a pattern for the text of any of these kinds."""
    return "|".join(
        SPELLINGS[kind].replace(r"\.", ",") if decimal_comma and kind == "float" else SPELLINGS[kind]
        for kind in sorted(kinds)
    )


def holds_bytes(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return holds_bytes(kind.value_type)
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or bool(pa.types.is_fixed_size_binary(kind))


def of_type(kind: pa.DataType) -> Stored:
    """Describes a column that has a type of its own, from that type alone."""
    tests: dict[Kind, bool] = {
        "number": pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_floating(kind),
        "float": pa.types.is_floating(kind),
        "boolean": pa.types.is_boolean(kind),
        "nested": pa.types.is_nested(getattr(kind, "storage_type", kind)) or isinstance(kind, pa.JsonType),
        "moment": pa.types.is_date(kind) or pa.types.is_timestamp(kind),
        "time": pa.types.is_time(kind),
    }
    return Stored(type=kind, kinds=frozenset(name for name, holds in tests.items() if holds))


def form_of(field: pa.Field, form: Stored) -> Stored:
    """A column's own type says more than its source can, since a step may have set it."""
    if pa.types.is_string(field.type):
        return form
    return Stored(form.heading, form.path, form.blanks, form.type, of_type(field.type).kinds)


def all_calculated(batches: Iterable[pa.RecordBatch], forms: Sequence[Stored]) -> Iterator[pa.RecordBatch]:
    """Stops a writer at a formula that has no stored result. The output would have neither it nor its value."""
    for batch in batches:
        for name, cells, form in zip(batch.schema.names, batch.columns, forms, strict=True):
            if form.has_uncalculated and pc.any(pc.equal(cells, NOT_CALCULATED)).as_py():
                raise AssayError(
                    f"{name!r} holds formulas that were never calculated, so their values cannot be written. "
                    "Open the workbook in a spreadsheet program, and save it again."
                )
        yield batch


def ambiguity_notes(names: Iterable[str], forms: Iterable[Stored]) -> list[str]:
    return [
        f"In {name!r}, some values were stored both as text and otherwise. Each is written as it most often was."
        for name, form in zip(names, forms, strict=True)
        if form.is_ambiguous
    ]
