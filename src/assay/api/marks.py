"""The marked workbook of a check: the user's own if there is one, and a plain one otherwise."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from assay.engine import Engine
from assay.phrases import counted
from assay.quality.check import CheckedTable
from assay.quality.listings import flagged_cells
from assay.quality.model import RuleResult
from assay.quality.row_keys import key_texts
from assay.report.check_words import kind_label
from assay.report.text import clip, printable, visible
from assay.sources import Found
from assay.sources.places import SheetPlaces
from assay.sources.tables import only_workbook
from assay.sources.workbook.copies.marked import MOST_LINKS, MOST_MARKS, MOST_NOTES, CellMark, mark
from assay.sources.workbook.copies.package import Package, explained
from assay.sources.workbook.copies.plain import PlainBook
from assay.values.buffers import Ints, as_numpy
from assay.values.counted import as_text

_VALUE_LENGTH, _REASON_LENGTH = 200, 600
"""Longer texts are shortened, so that a note stays readable and far below the 32,767 characters that it may hold."""
_LEGEND = "Amber cells look wrong, and red cells break a rule. Each has a note. Click an address to go to its cell."
_OWN_DATA = "The marked workbook holds all of the data, unmasked. Only its notes and its list are masked like a report."
_REPLACED = "A check of this workbook replaces this sheet. To keep what you write here, rename it."
_PLAIN = "The marked workbook is a plain one, without formats or formulas. Only a single xlsx or xlsm file keeps those."


class MarkedBook:
    """Takes one checked table after another, and keeps only their marks."""

    def __init__(self, tables: Sequence[Found], engine: Engine) -> None:
        self._own = only_workbook(tables)
        self._plain = None if self._own else PlainBook(engine)
        self._marks: dict[str, list[CellMark]] = {}
        self._remarks: list[str] = []
        self._room = MOST_MARKS

    def add(self, checked: CheckedTable) -> None:
        places = self._plain.add(checked.loaded) if self._plain else checked.loaded.places
        assert places
        broken = (_of_rule(checked, at, rule, places) for at, rule in enumerate(checked.result.rules) if rule.rows)
        found = itertools.chain(*broken, _of_findings(checked, places))
        marks = sorted(itertools.islice(found, self._room), key=lambda each: (each.row, each.column))
        self._marks[places.sheet] = marks
        self._room -= len(marks)
        name = printable(places.sheet)
        if checked.result.narrowing:
            self._remarks.append(printable(f"Not all of {name} was checked. {checked.result.narrowing}"))
        if checked.result.sample:
            self._remarks.append(f"In {name}, only a sample of {counted(checked.table.rows, 'row')} was checked.")
        if len({(each.row, each.column) for each in marks}) > MOST_NOTES:
            self._remarks.append(f"In {name}, all cells at fault are filled, and the first {MOST_NOTES:,} have notes.")
        if next(found, None):
            self._remarks.append(f"Not all faults of {name} are marked: {MOST_MARKS:,} is the most for a workbook.")

    def write(self, paths: Sequence[Path]) -> list[str]:
        """Writes it to each path, and returns notes for the user."""
        source = self._plain.save() if self._plain else self._own
        assert source
        notes = [_OWN_DATA, *self._remarks]
        if self._plain:
            notes.insert(0, _PLAIN)
        count = MOST_MARKS - self._room
        remarks = [_LEGEND if count else "No cell is at fault.", *notes, _REPLACED]
        if source.findings_sheet:
            notes.append(
                f"The sheet {source.findings_sheet} is a new list, without anything that you wrote on the old."
            )
        if count > MOST_LINKS:
            remarks.append(f"The first {MOST_LINKS:,} addresses are links, which is all that a sheet allows.")
        with explained(source):
            for path in paths:
                package = Package(source.path)
                mark(package, self._marks, remarks, source.findings_sheet)
                notes += package.write(path)
        return notes


def _of_findings(checked: CheckedTable, places: SheetPlaces) -> Iterator[CellMark]:
    """A finding about a whole row marks the row's first cell."""
    reasons = {finding.id: _reason(finding.message) for finding in checked.result.findings}
    first = min(places.columns.values())
    if not checked.flags:
        return
    for batch in flagged_cells(checked.name, checked.flags.cells, checked.showing).stream():
        rows = places.rows[as_numpy(batch["row"]) - 1].tolist()
        addresses = places.addresses(batch["row"], batch["column"]).to_pylist()
        cells = (batch[name].to_pylist() for name in ("column", "value", "kind", "suggestion", "finding"))
        keys = _keys(checked, as_numpy(batch["row"]))
        for row, address, key, column, value, kind, suggestion, finding in zip(
            rows, addresses, keys, *cells, strict=True
        ):
            yield CellMark(
                row,
                places.columns.get(column, first),
                address,
                _shown(column),
                _shown(value),
                kind_label(kind),
                "(empty)" if suggestion == "" else _shown(suggestion),
                reasons.get(finding, ""),
                breaks_rule=False,
                key=key,
            )


def _of_rule(checked: CheckedTable, index: int, rule: RuleResult, places: SheetPlaces) -> Iterator[CellMark]:
    """Marks each cell that the rule reads, or the row's first if it names none."""
    failing = checked.failing_rows(index).head(MOST_MARKS + 1).stream()
    numbers = np.concatenate([np.empty(0, np.int64), *(as_numpy(batch["row"]) for batch in failing)])
    rows = places.rows[numbers - 1].tolist()
    fault, reason = f"Breaks the rule {_shown(rule.name)}", _reason(f"Expected: {rule.description}")
    keys = _keys(checked, numbers)
    columns: list[str | None] = [name for name in rule.columns if name in places.columns]
    for column in columns or [None]:
        place = min(places.columns.values()) if column is None else places.columns[column]
        addresses = places.addresses(pa.array(numbers), pa.repeat(pa.scalar(column, pa.string()), len(rows)))
        values = [None] * len(rows) if column is None else _masked(checked, column, numbers)
        for row, address, value, key in zip(rows, addresses.to_pylist(), values, keys, strict=True):
            yield CellMark(
                row, place, address, _shown(column), _shown(value), fault, "", reason, breaks_rule=True, key=key
            )


def _keys(checked: CheckedTable, numbers: Ints) -> list[str]:
    if not checked.key or not checked.showing.values:
        return [""] * len(numbers)
    batches = checked.table.select(checked.key).take(numbers - 1)
    return [_shown(text) for batch in batches for text in key_texts(batch, checked.showing).to_pylist()]


def _masked(checked: CheckedTable, column: str, numbers: Ints) -> Iterator[str | None]:
    for batch in checked.table.select([column]).take(numbers - 1):
        yield from checked.showing.cells(pa.repeat(column, len(batch)), as_text(batch[0])).to_pylist()


def _shown(text: str | None) -> str:
    return visible(clip(text, _VALUE_LENGTH)) if text else ""


def _reason(text: str) -> str:
    return printable(clip(text, _REASON_LENGTH))
