"""Checks the relations within rows in all rows, and blames one cell for each breach."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table, look_up
from assay.quality.findings.cells import CELLS
from assay.quality.findings.comparisons import date_order, formula_search, restatements
from assay.quality.findings.comparisons.invariants import Invariant, RowMarks
from assay.quality.findings.comparisons.typed_rows import TypedRows
from assay.quality.findings.flagged import Flagged, as_cells
from assay.quality.findings.model import suspect
from assay.values.buffers import Floats, Ints, as_numpy, from_numpy
from assay.values.counted import as_text
from assay.values.types import Typing

_WEIGHT_OF_A_RELATION = 5.0
"""The log odds by which a cell is likelier wrong if it breaks a second relation, and less so if it keeps one."""
_LEAST_CONFIDENCE = 0.5
"""The row is wrong even where the blame is a toss-up, and the reason names all its cells."""
_MOST_NEAR = 0.4
"""If a larger share of the breaches only just break a relation, they are the tail of a tendency."""
_CELLS_AT_ONCE = 2_000_000
"""A wide table is checked in slices, since every cell is held as a float."""

_BREACHES = pa.schema(
    dict.fromkeys(["row", "invariant", "column"], pa.int64())
    | {"value": pa.string(), "suggestion": pa.string(), "confidence": pa.float64(), "is_near": pa.bool_()}
)
_FLAGGED = pa.schema(dict.fromkeys(["row", "invariant"], pa.int64()))


def with_breaches(engine: Engine, table: Table, sample: TypedRows, columns: Sequence[Flagged]) -> list[Flagged]:
    """Adds the cells that break a formula, an order of dates or a restatement which the sample shows."""
    with np.errstate(all="ignore"):
        invariants = [*formula_search.find(sample), *restatements.find(sample), *date_order.find(sample)]
    if not invariants:
        return list(columns)
    numbers = {column.name: number for number, column in enumerate(columns)}
    typings = {name: sample.typings[name] for each in invariants for name in each.columns}
    breaches, tested = engine.tally(table.select(list(typings)), _BREACHES, _Inspection(invariants, typings, numbers))
    if not breaches.rows:
        return list(columns)
    breaches = _unexplained(engine, breaches, invariants, {column.name: column.cells for column in columns})
    blamed = defaultdict(list)
    for at, number in _upheld(engine, breaches, invariants, np.sum(tested, axis=0)):
        blamed[number].append(at)
    found = list(columns)
    for number, own in blamed.items():
        reasons = [invariants[at].reason(columns[number].name) for at in own]
        found[number] = columns[number].plus(engine, _cells_of(engine, breaches, number, own), reasons)
    return found


@dataclass(frozen=True)
class _Inspection:
    """The kernel that lists a batch's breaches, and counts the rows in which each relation could be tested."""

    invariants: Sequence[Invariant]
    typings: Mapping[str, Typing]
    numbers: Mapping[str, int]
    """The position of each column in the table."""

    def __call__(self, batch: pa.RecordBatch, before: int) -> tuple[pa.RecordBatch, Ints]:
        found, tested = [pa.RecordBatch.from_pylist([], _BREACHES)], np.zeros(len(self.invariants), np.int64)
        size = _CELLS_AT_ONCE // len(self.typings)
        with np.errstate(all="ignore"):
            for start in range(0, len(batch), size):
                rows = TypedRows(batch.slice(start, size), self.typings)
                is_broken = np.zeros(len(rows), bool)
                for at, invariant in enumerate(self.invariants):
                    outcome = invariant.test(rows)
                    is_broken |= outcome.is_broken
                    tested[at] += np.count_nonzero(outcome.is_tested)
                if is_broken.any():
                    found += self._blamed(rows.where(is_broken), np.flatnonzero(is_broken) + before + start + 1)
        return pa.concat_batches(found), tested

    def _blamed(self, rows: TypedRows, row_numbers: Ints) -> Iterator[pa.RecordBatch]:
        outcomes = [each.test(rows) for each in self.invariants]
        doubts = self._doubts(rows, outcomes)
        for at, (invariant, outcome) in enumerate(zip(self.invariants, outcomes, strict=True)):
            own = np.array([doubts[name] for name in invariant.columns])
            likeliest = own.argmax(axis=0)
            confidence = np.maximum(1 / np.exp(own - own.max(axis=0)).sum(axis=0), _LEAST_CONFIDENCE).round(2)
            for position in np.unique(likeliest[outcome.is_broken]).tolist():
                name, is_blamed = invariant.columns[position], outcome.is_broken & (likeliest == position)
                blamed = rows.where(is_blamed, invariant.columns)
                labels = [row_numbers[is_blamed], np.full(len(blamed), at), np.full(len(blamed), self.numbers[name])]
                texts = [as_text(blamed.batch[name]), invariant.expected(blamed, name)]
                marks = [from_numpy(confidence[is_blamed]), from_numpy(outcome.is_near[is_blamed])]
                yield pa.record_batch([*map(from_numpy, labels), *texts, *marks], _BREACHES)

    def _doubts(self, rows: TypedRows, outcomes: Sequence[RowMarks]) -> dict[str, Floats]:
        """Adds up what all relations say of each cell, so that one wrong cell is blamed for all that it breaks."""
        doubts = {name: np.zeros(len(rows)) for name in self.typings}
        for invariant, outcome in zip(self.invariants, outcomes, strict=True):
            for name in invariant.vouches_for:
                doubts[name] -= _WEIGHT_OF_A_RELATION * (outcome.is_tested & ~outcome.is_broken)
            if outcome.is_broken.any():
                broken = rows.where(outcome.is_broken, invariant.columns)
                own = np.nan_to_num([invariant.doubt(broken, name) for name in invariant.columns])
                for name, lead in zip(invariant.columns, own - own.max(axis=0), strict=True):
                    doubts[name][outcome.is_broken] += np.logaddexp(_WEIGHT_OF_A_RELATION + lead, 0)
        return doubts


def _unexplained(engine: Engine, breaches: Table, invariants: Sequence[Invariant], cells: Mapping[str, Table]) -> Table:
    """Leaves out the breaches of which a cell is flagged already. `cells` has the flagged ones of each column."""

    def labelled(invariant: int, flagged: pa.RecordBatch, _: int) -> pa.RecordBatch:
        return pa.record_batch([flagged["row"], from_numpy(np.full(len(flagged), invariant))], _FLAGGED)

    flagged = [
        cells[name].select(["row"]).derive(_FLAGGED, functools.partial(labelled, at))
        for at, invariant in enumerate(invariants)
        for name in invariant.columns
        if cells[name].rows
    ]
    return look_up(engine, breaches, engine.chain(flagged), _FLAGGED.names, "anti") if flagged else breaches


def _upheld(engine: Engine, breaches: Table, invariants: Sequence[Invariant], tested: Ints) -> list[tuple[int, int]]:
    """Lists the relations that hold in the whole table, each with a column that it blames."""
    count = len(invariants)

    def tallied(batch: pa.RecordBatch) -> tuple[Ints, set[tuple[int, int]]]:
        at, column, is_near = (as_numpy(batch[name]) for name in ("invariant", "column", "is_near"))
        counts = np.array([np.bincount(at, minlength=count), np.bincount(at[is_near], minlength=count)])
        return counts, {divmod(pair, 1 << 32) for pair in np.unique(at << 32 | column).tolist()}

    tallies = list(engine.gather(breaches, tallied))
    broken, near = sum((counts for counts, _ in tallies), np.zeros((2, count), np.int64))
    holds = (broken <= np.maximum(tested * [each.most_broken for each in invariants], 1)) & (near < _MOST_NEAR * broken)
    return sorted({(at, column) for _, pairs in tallies for at, column in pairs if holds[at]})


def _cells_of(engine: Engine, breaches: Table, column: int, invariants: Sequence[int]) -> Table:
    """Gives the cells of one column that these relations blame. The relations are sorted."""

    def own(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        is_own = (as_numpy(batch["column"]) == column) & np.isin(as_numpy(batch["invariant"]), invariants)
        cells = batch.filter(from_numpy(is_own))
        suspects = suspect(cells["value"], cells["suggestion"], confidence=as_numpy(cells["confidence"]))
        return as_cells(cells["row"], suspects, np.searchsorted(invariants, as_numpy(cells["invariant"])))

    return engine.transform(breaches, CELLS, own)
