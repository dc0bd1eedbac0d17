"""Runs the detectors that compare a cell with other columns, after those that look at one column alone."""

from collections.abc import Callable, Sequence

from assay.engine import Engine, Table
from assay.quality.findings.comparisons.breaches import with_breaches
from assay.quality.findings.comparisons.circumstances import without_explained
from assay.quality.findings.comparisons.contradictions import with_contradictions
from assay.quality.findings.comparisons.peers import with_group_outliers
from assay.quality.findings.comparisons.typed_rows import FEWEST_ROWS, TypedRows
from assay.quality.findings.declared import without_declared
from assay.quality.findings.flagged import Flagged
from assay.sources.model import Declared


def with_comparisons(
    engine: Engine, table: Table, columns: Sequence[Flagged], declared: Callable[[], Declared]
) -> Sequence[Flagged]:
    """Takes and gives all columns, in order. A cell that is flagged already accuses no other."""
    columns = without_declared(engine, columns, declared)
    typings = {column.name: column.study.typing for column in columns if not column.study.mask.is_secret}
    if len(typings) < 2 or table.rows < FEWEST_ROWS:
        return columns
    sample = TypedRows.sample_of(table, typings)
    columns = with_contradictions(engine, table, columns)
    columns = with_breaches(engine, table, sample, columns)
    columns = with_group_outliers(engine, table, sample, columns)
    return without_explained(engine, table, columns)
