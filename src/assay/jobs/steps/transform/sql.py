from typing import Literal

import pyarrow.compute as pc

from assay.jobs.expression import UNREADABLE, VALUE, with_expression
from assay.jobs.flow import Flow
from assay.jobs.lineage import Lineage
from assay.jobs.step import ColumnMaker, Outlets, Reasons, Rejecting
from assay.jobs.wiring import Wiring

_SQL_TYPES = {"text": "VARCHAR", "integer": "BIGINT", "float": "DOUBLE"}


class SqlStep(Rejecting):
    """Computes a column with a DuckDB SQL expression. Columns are typed as in a rule's `check`."""

    expression: str
    """Such as `price * quantity`. It reaches no file and no other table."""
    into: str
    """The column."""
    type: Literal["text", "integer", "float", "boolean", "date", "timestamp"] = "text"
    """What the result is cast to. Text keeps every digit."""

    def build(self, wiring: Wiring) -> Outlets:
        wiring = self.limited(wiring.input, wiring)
        return with_expression(wiring, self.expression, None, _SQL_TYPES.get(self.type, self.type), super().build)

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        return lambda batch: {self.into: pc.if_else(batch[UNREADABLE], None, batch[VALUE])}

    def lineage(self, target: str, asked: list[str], rows: Flow) -> Lineage:
        return rows.lineage[VALUE]

    def reasons(self, rows: Flow) -> Reasons:
        reason = "A cell is not of the type that the SQL needs, or the result does not fit the step's `type`."
        return lambda before, _: pc.if_else(before[UNREADABLE], reason, None)
