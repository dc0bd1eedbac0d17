"""What JSON records hold besides the text of their cells: nesting, literals, and their way to say nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from assay.engine import Engine, quote_text
from assay.sources.json.cells import Cells, Column
from assay.sources.json.tokens import QUOTE
from assay.sources.stored import Kind, Stored, spelling
from assay.values.buffers import Ints, as_numpy, from_numpy

_OPENED_BY: dict[Kind, str] = {"number": "-0123456789", "non_finite": "-NI", "boolean": "tf", "array": "[{"}
_MIXED = pa.schema([("number", pa.int64()), ("text", pa.string()), ("is_text", pa.bool_())])


class Census:
    """Counts each column's values by their first character, which tells their kind."""

    def __init__(self) -> None:
        self._openings: defaultdict[Column, Counter[str]] = defaultdict(Counter)
        self._rows = 0

    def add(self, cells: Cells) -> None:
        self._rows += cells.rows
        counts = np.bincount(as_numpy(cells.values["column"]) * 128 + as_numpy(cells.values["opening"]))
        for code in np.flatnonzero(counts).tolist():
            self._openings[cells.columns[code // 128]][chr(code % 128)] += int(counts[code])

    def cells(self, column: Column) -> int:
        return self._openings[column].total()

    def is_filled(self, column: Column) -> bool:
        return bool(self._openings[column].keys() - {"n", "}"})

    def forms(
        self, columns: Mapping[int, Column], blocks: Iterable[tuple[Ints, pa.RecordBatch]], engine: Engine
    ) -> list[Stored]:
        """`blocks` has the cells, with the number of each of a block's columns. Only mixed columns need them."""
        objects: Counter[tuple[str, ...]] = Counter()  # at least so many records have an object there
        for (keys, _), openings in self._openings.items():
            objects |= {keys[:length]: openings.total() for length in range(1, len(keys))}

        def blank(column: Column) -> str | None:
            openings = self._openings[column]
            absent = self._rows - openings.total() - objects[column[0]]
            return max([("null", openings["n"]), ("{}", openings["}"]), (None, absent)], key=lambda way: way[1])[0]

        forms = {
            number: Stored(
                path=keys,
                blanks=(*(blank((keys[:length], 0)) for length in range(1, len(keys))), blank((keys, use))),
                kinds=frozenset(
                    kind for kind, marks in _OPENED_BY.items() if self._openings[keys, use].keys() & set(marks)
                ),
            )
            for number, (keys, use) in columns.items()
        }
        mixed = [number for number, form in forms.items() if form.kinds and self._openings[columns[number]]['"']]
        for number, texts, is_ambiguous in _look_alikes(mixed, blocks, engine) if mixed else ():
            forms[number] = replace(forms[number], look_alikes=texts, is_ambiguous=is_ambiguous)
        return list(forms.values())


def _look_alikes(
    mixed: Sequence[int], blocks: Iterable[tuple[Ints, pa.RecordBatch]], engine: Engine
) -> Iterable[tuple[int, pa.Array, bool]]:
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
