from collections.abc import Callable

import pyarrow as pa

from assay.documents import Text
from assay.jobs.flow import Flow
from assay.jobs.step import EachColumn
from assay.jobs.wiring import Wiring


class ToText(EachColumn):
    """Writes typed values as text: plain numbers, ISO 8601, `true` and `false`."""

    null: Text | None = None
    """What a null becomes."""

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Callable[[pa.Array], pa.Array]:
        return lambda text: text if self.null is None else text.fill_null(self.null)
