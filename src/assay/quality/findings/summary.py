"""Flagged cells summed up as findings."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.quality.findings.model import Reason
from assay.quality.model import ROWS_LISTED, Example, Finding
from assay.values.buffers import as_numpy, from_numpy
from assay.values.shapes import shapes

_EXAMPLES = 5
_EXAMPLES_FROM = 500
"""The first cells of a finding, from which its examples are picked."""
_Tallies = dict[int, tuple[int, pa.RecordBatch]]
"""For each reason, the number of its cells and the first of them."""


def findings_of(engine: Engine, column: str | None, cells: Table, reasons: Sequence[Reason]) -> Iterator[Finding]:
    for number, (count, some) in sorted(_merged(engine.gather(cells, _tallied, _merged)).items()):
        rows, reason = some["row"][:ROWS_LISTED].to_pylist(), reasons[number]
        examples = _examples(some) if column else []
        yield Finding(column, reason.kind, count, reason.message, examples, rows, id=reason.finding_id(column))


def _tallied(cells: pa.RecordBatch) -> _Tallies:
    numbers = as_numpy(cells["reason"])
    places = {number: np.flatnonzero(numbers == number) for number in np.unique(numbers).tolist()}
    return {number: (len(at), cells.take(from_numpy(at[:_EXAMPLES_FROM]))) for number, at in places.items()}


def _merged(parts: Iterable[_Tallies]) -> _Tallies:
    merged: _Tallies = {}
    for part in parts:
        for number, (count, some) in part.items():
            before, first = merged.get(number, (0, some[:0]))
            merged[number] = before + count, pa.concat_batches([first, some[: _EXAMPLES_FROM - len(first)]])
    return merged


def _examples(cells: pa.RecordBatch) -> list[Example]:
    """Picks one example for each pattern, and then one for each further value."""
    firsts = [pc.index_in(keys.unique(), keys).to_pylist() for keys in (shapes(cells["value"]), cells["value"])]
    picked = sorted(list(dict.fromkeys(firsts[0] + firsts[1]))[:_EXAMPLES])
    return [Example(cell["row"], cell["value"], cell["suggestion"]) for cell in cells.take(picked).to_pylist()]
