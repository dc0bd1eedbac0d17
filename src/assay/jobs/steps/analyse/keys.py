from collections.abc import Callable
from dataclasses import replace

import pydantic

from assay.api.keys import KeysResult
from assay.engine import Table
from assay.jobs.flow import Flow
from assay.jobs.report_step import Reporting, as_source, context_of, shows_values
from assay.jobs.step import Names
from assay.jobs.wiring import Wiring
from assay.phrases import counted
from assay.relations.run import find_keys
from assay.runs import StepResult
from assay.sources.model import Declared, Found, ReadLog, Stream


class KeysStep(Reporting):
    """Finds keys, and links between tables, as `assay keys` does."""

    with_: Names | None = pydantic.Field(None, alias="with")
    """Other steps, whose rows are the other tables."""

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        save = self.saver(KeysResult, wiring)
        run = wiring.run
        others = [wiring.other(name) for name in self.with_ or ()]
        for other in others:
            other.demand()

        def keys() -> StepResult:
            sources = map(as_source, (rows, *others))
            if not all(flow.is_whole_table for flow in (rows, *others)):
                sources = map(_without_declarations, sources)
            found = find_keys(
                sources, context_of(rows), values=shows_values(run, rows, *others), show_sensitive=run.show_sensitive
            )
            report = KeysResult(**vars(found))
            save(report)
            summary = f"Found {counted(sum(len(table.keys) for table in found.tables), 'key')}"
            return self.result(f"{summary} and {counted(len(found.foreign_keys), 'link')}", report=report)

        return keys


def _without_declarations(source: Found) -> Found:
    """What a database declares of its tables need not hold for rows that steps have changed or filtered."""

    def read(log: ReadLog) -> Stream | Table:
        rows = source.read(log)
        log.declared = Declared
        return rows

    return replace(source, read=read)
