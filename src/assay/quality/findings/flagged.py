"""A column's flagged cells, as they pass from one comparison of columns to the next."""

from collections.abc import Sequence
from dataclasses import dataclass

from assay.engine import Engine, Table
from assay.profiling.column import ColumnStudy
from assay.quality.findings.cells import CELLS
from assay.quality.findings.model import Reason

_JOINED = """FROM known UNION ALL BY NAME
    SELECT row, value, suggestion, false AS safe, confidence, reason + {first} AS reason
    FROM found ANTI JOIN known USING (row)
    QUALIFY row_number() OVER (PARTITION BY row ORDER BY reason) = 1"""


@dataclass(frozen=True)
class Flagged:
    """What was found in one column."""

    study: ColumnStudy
    cells: Table
    reasons: list[Reason]

    @property
    def name(self) -> str:
        return self.study.profile.name

    def plus(self, engine: Engine, found: Table, reasons: Sequence[Reason]) -> "Flagged":
        """Adds cells, whose `reason` is a position in `reasons`. A cell keeps the first reason that it gets."""
        if not found.rows:
            return self
        sql = _JOINED.format(first=len(self.reasons))
        cells = engine.query(sql, {"known": ["row"], "found": ["row"]}, known=self.cells, found=found)
        return Flagged(self.study, engine.sort(cells.cast(CELLS), ["row"]), [*self.reasons, *reasons])
