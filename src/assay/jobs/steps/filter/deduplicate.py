from typing import Literal

import pyarrow as pa

from assay.engine import Table
from assay.jobs.flow import HIDDEN, Flow
from assay.jobs.relational import beside, carried, numbered, staged
from assay.jobs.step import Filter, Mark, Names
from assay.jobs.wiring import Wiring
from assay.values.buffers import as_numpy, from_numpy

_KEPT = f"{HIDDEN}kept"


class DeduplicateStep(Filter):
    """Matches one row of each set of equal rows. Empty cells are equal too."""

    columns: Names | None = None
    """The columns that must be equal. Without it, all."""
    keep: Literal["first", "last"] = "first"
    """Which row of each set matches."""

    def outcomes(self, rows: Flow, wiring: Wiring, mark: Mark) -> Flow:
        columns = rows.columns(self.columns)
        applies = self.applies(rows)
        keys = ["a0", *numbered("k", len(columns))]  # `a0` keeps apart the rows that `when` leaves out.
        sql = f"""SELECT row = {"min" if self.keep == "first" else "max"}(row)
            OVER (PARTITION BY {", ".join(keys)}) AS kept, row FROM t ORDER BY row"""

        def find() -> Table:
            table = staged(rows, k=carried(columns), a=lambda batch: [from_numpy(applies(batch))])
            return rows.engine.query(sql, {"t": keys}, t=table)

        flagged = beside(rows, pa.schema([(_KEPT, pa.bool_())]), wiring.blamed(find))
        return flagged.map_columns(lambda batch: mark(batch.drop_columns(_KEPT), as_numpy(batch[_KEPT])))
