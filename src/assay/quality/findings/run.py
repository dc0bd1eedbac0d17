"""Runs every detector on a table."""

from collections.abc import Callable, Iterator, Sequence

from assay.engine import BATCH_ROWS, Table
from assay.profiling.column import ColumnStudy
from assay.quality.findings import (
    absent,
    date_formats,
    garbled,
    guesses,
    misfits,
    number_formats,
    outliers,
    repeats,
    scales,
    spacing,
    units,
)
from assay.quality.findings.cells import find_cells, in_table_order
from assay.quality.findings.column import Column
from assay.quality.findings.comparisons.run import with_comparisons
from assay.quality.findings.evidence.homes import Homes
from assay.quality.findings.flagged import Flagged
from assay.quality.findings.limits import limits_of, notes_on
from assay.quality.findings.model import Flags, Reason, Suspects
from assay.quality.findings.ranking import importance
from assay.quality.findings.score import score_table
from assay.quality.findings.selections import CellSelection, without_selected
from assay.quality.findings.summary import findings_of
from assay.sources import ReadContext
from assay.sources.model import Declared

FIRST_DETECTORS = (
    garbled.find,
    units.find,
    misfits.of_type,
    spacing.find,
)
LATER_DETECTORS = (
    misfits.of_class,
    date_formats.find,
    scales.find,
    outliers.find,
    number_formats.find,
    number_formats.of_width,
)
"""These need no model. A value goes to the first that suspects it, and a telling guess comes between the two lists."""
_MEMORY_PER_CELL = 100
"""With this many bytes of memory for each cell, a table of usual values takes only a small part of it."""


def flag_cells(
    table: Table,
    studies: Sequence[ColumnStudy],
    context: ReadContext,
    *,
    duplicate_rows: int,
    dismissed: Sequence[CellSelection] = (),
    declared: Callable[[], Declared] = Declared,
) -> Flags:
    """`studies` covers all columns, in order."""
    engine = context.engine
    if table.is_read_in_place and table.rows * len(studies) * _MEMORY_PER_CELL <= engine.memory:
        table = engine.store(table.schema, table.batches())  # The detectors read most columns many times.
    customary, blanks = absent.customary_placeholders(studies, table.rows), absent.blanks(studies, table.rows)
    homes = Homes(Column(table, study) for study in studies if not study.mask.is_secret)

    def search(study: ColumnStudy) -> tuple[Flagged, list[str]]:
        column = Column(table, study, blanks[study.profile.name])
        suspects = list(_suspects(column, customary, homes, duplicate_rows))
        cells = find_cells(engine, table, column, suspects)
        return Flagged(study, cells, [each.reason for each in suspects]), list(limits_of(column))

    columns, limits = [], {}
    # Threads would only make short columns wait for Python's lock.
    for each, passed in engine.overlap(search, studies) if table.rows > BATCH_ROWS // 8 else map(search, studies):
        columns.append(each)
        limits[each.name] = passed
        context.progress("Looking for wrong cells", len(columns), len(studies) + 1)
    found: list[tuple[str | None, Table, Sequence[Reason]]] = [
        (None, repeats.duplicated_rows(engine, table, studies, duplicate_rows), [repeats.DUPLICATE_ROW]),
        *(
            (each.study.profile.name, each.cells, each.reasons)
            for each in with_comparisons(engine, table, columns, declared)
        ),
    ]

    kept = [
        (name, without_selected(engine, dismissed, name, cells, reasons), reasons) for name, cells, reasons in found
    ]
    findings = [finding for each in kept for finding in findings_of(engine, *each)]
    return Flags(
        cells=in_table_order(engine, kept),
        findings=sorted(findings, key=importance, reverse=True),
        score=score_table(table.rows, [study.profile for study in studies], findings, dismissed),
        dismissed=sum(cells.rows for _, cells, _ in found) - sum(each.count for each in findings),
        notes=list(notes_on(limits)),
    )


def _suspects(column: Column, customary: frozenset[str], homes: Homes, duplicate_rows: int) -> Iterator[Suspects]:
    if column.filled and column.study.mask.is_secret:
        # Any text is a right password, and a reason or a suggestion would tell of the others.
        yield from absent.empty_cells(column)
    elif column.filled:
        yield from absent.empty_cells(column)
        yield from absent.placeholders(column, customary)
        guessed = guesses.find(column, homes)
        for find in FIRST_DETECTORS:
            yield from find(column)
        yield from (each for each in guessed if each.reason in guesses.TELLING)
        for find in LATER_DETECTORS:
            yield from find(column)
        yield from repeats.in_key(column, duplicate_rows)
        yield from (each for each in guessed if each.reason not in guesses.TELLING)
