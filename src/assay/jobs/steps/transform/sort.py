from collections.abc import Iterator

import pyarrow as pa

from assay.documents import MistakeError
from assay.jobs.notation import settled_typing
from assay.jobs.relational import carried, numbered, restored, staged
from assay.jobs.step import MAIN, Names, Outlets, Step
from assay.jobs.wiring import Wiring
from assay.values.conversion import typed


class Sort(Step):
    """Sorts rows by their values as the profile reads them, and text by code point. Ties keep their order. Cells that
    are missing, or do not fit their column's type, come last."""

    by: Names
    """The columns, the most important first."""
    descending: Names | None = None
    """Those of them that fall."""

    def build(self, wiring: Wiring) -> Outlets:
        rows = wiring.input
        keys, falling = rows.columns(self.by), rows.columns(self.descending or [])
        if not set(falling) <= set(keys):
            raise MistakeError("Each column in 'descending' must be in 'by' too.", "descending")
        order = [f"k{at} {'DESC' if key in falling else 'ASC'} NULLS LAST" for at, key in enumerate(keys)]

        def produce() -> Iterator[pa.RecordBatch]:
            typings = [(key, settled_typing(rows, key)) for key in keys]
            table = staged(
                rows, c=carried(rows.names), k=lambda batch: [typed(batch[key], how) for key, how in typings]
            )
            sql = f"SELECT {', '.join(numbered('c', len(rows.names)))} FROM t ORDER BY {', '.join(order)}, row"
            return restored(rows.engine.query(sql, t=table), rows.schema)

        return {MAIN: rows.then(rows.schema, wiring.blamed(produce))}
