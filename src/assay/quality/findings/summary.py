"""Flagged cells summed up as findings and scores."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Table
from assay.quality.findings.model import Reason
from assay.quality.model import ROWS_LISTED, Example, Finding
from assay.values.buffers import as_numpy, from_numpy
from assay.values.shapes import shapes

_EXAMPLES = 5
_EXAMPLES_FROM = 500
"""The first cells of a finding, from which its examples are picked."""


def findings_of(column: str | None, cells: Table, reasons: Sequence[Reason]) -> Iterator[Finding]:
    counts: Counter[int] = Counter()
    first: defaultdict[int, list[pa.RecordBatch]] = defaultdict(list)
    for batch in cells.batches():
        numbers = as_numpy(batch["reason"])
        for number in np.unique(numbers).tolist():
            positions = np.flatnonzero(numbers == number)
            if counts[number] < _EXAMPLES_FROM:
                first[number].append(batch.take(from_numpy(positions[: _EXAMPLES_FROM - counts[number]])))
            counts[number] += len(positions)
    for number in sorted(counts):
        some, reason = pa.concat_batches(first[number]), reasons[number]
        rows = some["row"][:ROWS_LISTED].to_pylist()
        yield Finding(column, reason.kind, counts[number], reason.message, _examples(some) if column else [], rows)


def _examples(cells: pa.RecordBatch) -> list[Example]:
    """One for each pattern, then one for each value."""
    firsts = [pc.index_in(keys.unique(), keys).to_pylist() for keys in (shapes(cells["value"]), cells["value"])]
    picked = sorted(list(dict.fromkeys(firsts[0] + firsts[1]))[:_EXAMPLES])
    return [Example(cell["row"], cell["value"], cell["suggestion"]) for cell in cells.take(picked).to_pylist()]


def score(good: int, total: int) -> float:
    """Rounded down, so that 100 means no fault at all."""
    return 1000 * good // total / 10 if total else 100.0
