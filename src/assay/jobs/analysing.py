"""What the steps share that run one of Assay's own analyses on a flow."""

import dataclasses
from collections.abc import Callable
from typing import TypeVar

from assay.api.result import Report
from assay.engine import Table
from assay.files import replacing
from assay.jobs.flow import Flow
from assay.jobs.step import Sink
from assay.jobs.wiring import Wiring
from assay.sources import Found, ReadContext
from assay.sources.model import ReadLog

Made = TypeVar("Made", bound=Report)


def as_source(rows: Flow) -> Found:
    def read(log: ReadLog) -> Table:
        table = rows.table()
        vars(log).update(vars(rows.origin.log), unnamed=[], sample=rows.origin.sample)
        return table

    return Found(rows.origin.name, rows.origin.location, read)


def context_of(rows: Flow) -> ReadContext:
    """The read step has picked and sampled already."""
    return dataclasses.replace(rows.context, options=dataclasses.replace(rows.context.options, tables=(), sample=None))


class Reporting(Sink):
    to: str | None = None
    """Also saves the report to this file, even if the job's verdict is negative."""

    def saver(self, kind: type[Made], wiring: Wiring) -> Callable[[Made], None]:
        path = wiring.output(self.to, kind.FORMATS) if self.to else None

        def save(report: Made) -> None:
            if path:
                report.save(wiring.run.reports.enter_context(replacing(path)))

        return save
