"""Notes what JSON records hold besides the text of their cells: nesting, literals, and how they leave a value out."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from assay.engine import Engine, quote_text
from assay.sources.json.cells import ColumnKey, RecordCells
from assay.sources.json.tokens import QUOTE
from assay.sources.stored import Kind, Stored, spelling
from assay.values.buffers import Ints, as_numpy, from_numpy

_OPENED_BY: dict[Kind, str] = {"number": "-0123456789", "non_finite": "-NI", "boolean": "tf", "array": "[{"}
_ASCII_CODES = 128
_MIXED = pa.schema([("number", pa.int64()), ("text", pa.string()), ("is_text", pa.bool_())])


class Census:
    """Counts each column's values by their first character, which tells their kind."""

    def __init__(self) -> None:
        self._openings: defaultdict[ColumnKey, Counter[str]] = defaultdict(Counter)
        self._rows = 0

    def add(self, cells: RecordCells) -> None:
        self._rows += cells.rows
        counts = np.bincount(as_numpy(cells.values["column"]) * _ASCII_CODES + as_numpy(cells.values["opening"]))
        for code in np.flatnonzero(counts).tolist():
            column, opening = divmod(code, _ASCII_CODES)
            self._openings[cells.columns[column]][chr(opening)] += int(counts[code])

    def cells(self, column: ColumnKey) -> int:
        return self._openings[column].total()

    def is_filled(self, column: ColumnKey) -> bool:
        """Whether the column holds anything but `null` and `{}`."""
        return bool(self._openings[column].keys() - {"n", "}"})

    def forms(
        self, columns: Mapping[int, ColumnKey], blocks: Iterable[tuple[Ints, pa.RecordBatch]], engine: Engine
    ) -> list[Stored]:
        """Describes the columns, which are given by their numbers in the table.

        `blocks` has the cells, with those numbers for each block's columns. They are read only if a column mixes
        strings with other kinds.
        """
        objects: Counter[tuple[str, ...]] = Counter()  # at least so many records have an object there
        for (keys, _), openings in self._openings.items():
            objects |= {keys[:length]: openings.total() for length in range(1, len(keys))}
        forms = {number: self._form(column, objects) for number, column in columns.items()}
        if mixed := [number for number, form in forms.items() if form.kinds and self._openings[columns[number]]['"']]:
            for number, texts, is_ambiguous in _look_alikes(mixed, blocks, engine):
                forms[number] = replace(forms[number], look_alikes=texts, is_ambiguous=is_ambiguous)
        return list(forms.values())

    def _form(self, column: ColumnKey, objects: Counter[tuple[str, ...]]) -> Stored:
        keys, _ = column
        levels = [(keys[:length], 0) for length in range(1, len(keys))] + [column]
        openings = self._openings[column].keys()
        return Stored(
            path=keys,
            blanks=tuple(self._usual_blank(level, objects) for level in levels),
            kinds=frozenset(kind for kind, marks in _OPENED_BY.items() if not openings.isdisjoint(marks)),
        )

    def _usual_blank(self, column: ColumnKey, objects: Counter[tuple[str, ...]]) -> str | None:
        """Returns how the records most often leave this value out: as `null`, as `{}`, or (None) without its key."""
        keys, _ = column
        openings = self._openings[column]
        ways = {"null": openings["n"], "{}": openings["}"], None: self._rows - openings.total() - objects[keys]}
        return max(ways, key=ways.__getitem__)


def _look_alikes(
    mixed: Sequence[int], blocks: Iterable[tuple[Ints, pa.RecordBatch]], engine: Engine
) -> Iterable[tuple[int, pa.Array, bool]]:
    """Finds the strings that are spelt like another kind of value, such as `"12"`.

    For each column it yields its number, those that were mostly strings, and whether any spelling was both.
    """

    def picked(numbers: Ints, cells: pa.RecordBatch) -> pa.RecordBatch:
        codes, is_text = as_numpy(cells["column"]), as_numpy(cells["opening"]) == QUOTE
        batch = pa.record_batch([from_numpy(numbers[codes]), cells["text"], from_numpy(is_text)], schema=_MIXED)
        return batch.filter(from_numpy(np.isin(numbers, mixed)[codes]))

    found = engine.local.query(
        f"""SELECT number, count_if(is_text) >= count_if(NOT is_text) AS stays, NOT bool_and(is_text) AS is_both, text
        FROM cells SEMI JOIN (
            FROM cells WHERE is_text AND regexp_full_match(text, {quote_text(spelling(_OPENED_BY))})
        ) USING (number, text) GROUP BY number, text""",
        cells=engine.local.store(_MIXED, (picked(*block) for block in blocks)),
    )
    columns = found.to_arrow().group_by("number").aggregate([("text", "list"), ("stays", "list"), ("is_both", "any")])
    for number, texts, stays, is_both in zip(*columns.columns, strict=True):
        yield number.as_py(), texts.values.filter(stays.values), is_both.as_py()
