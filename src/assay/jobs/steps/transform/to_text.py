from dataclasses import replace

from assay.documents import Text
from assay.jobs.flow import Flow
from assay.jobs.step import MAIN, Converter, EachColumn, Outlets
from assay.jobs.wiring import Wiring


class ToTextStep(EachColumn):
    """Writes typed values as text: plain numbers, ISO 8601, `true` and `false`."""

    null: Text | None = None
    """What a null becomes."""

    def build(self, wiring: Wiring) -> Outlets:
        rows = self.transformed(wiring.input, wiring)
        for name in rows.columns(self.into or self.columns):
            lineage = rows.lineage[name]
            rows.lineage[name] = replace(lineage, stored=replace(lineage.stored, type=None, kinds=frozenset()))
        return {MAIN: rows}

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        return lambda text: text if self.null is None else text.fill_null(self.null)
