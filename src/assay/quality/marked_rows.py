"""The few rows that a report shows in full, with their faults marked."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.quality.model import Finding, MarkedRow, RuleResult
from assay.quality.showing import Showing
from assay.values.counted import as_text

_MOST_ROWS = 50
_MOST_COLUMNS = 30


def marked_rows(
    engine: Engine,
    table: Table,
    rules: Sequence[RuleResult],
    findings: Sequence[Finding],
    cells: Table | None,
    showing: Showing,
) -> tuple[list[str], list[MarkedRow]]:
    """Gives the columns to show, and the rows. Each rule and finding adds a row in turn, so that all are seen."""
    listed = [rule.rows for rule in rules] + [finding.rows for finding in findings]
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*listed))
    numbers = sorted(list(dict.fromkeys(filter(None, in_turn)))[:_MOST_ROWS])
    if not numbers:
        return [], []
    marks: dict[int, dict[str, list[str]]] = {number: defaultdict(list) for number in numbers}
    for rule in rules:
        for number, column in itertools.product(marks.keys() & rule.rows, rule.columns):
            marks[number][column].append(rule.name)

    def in_rows(batch: pa.RecordBatch) -> list[dict[str, Any]]:
        return list(batch.filter(pc.is_in(batch["row"], pa.array(numbers))).drop_null().to_pylist())

    if cells:
        for cell in itertools.chain.from_iterable(engine.gather(cells.select(["row", "column", "kind"]), in_rows)):
            marks[cell["row"]][cell["column"]].append(cell["kind"])

    at_fault = {column for row in marks.values() for column in row}
    others = [name for name in table.names if name not in at_fault][: max(1, _MOST_COLUMNS - len(at_fault))]
    names = [name for name in table.names if name in at_fault or name in others]
    batches = table.select(names).take(np.array(numbers) - 1)
    rows = (
        row for batch in batches for row in zip(*(as_text(column).to_pylist() for column in batch.columns), strict=True)
    )
    return names, [
        MarkedRow(
            number,
            [showing.text(name, cell) for name, cell in zip(names, row, strict=True)],
            dict(marks[number]),
            [rule.name for rule in rules if number in rule.rows],
        )
        for number, row in zip(numbers, rows, strict=True)
    ]
