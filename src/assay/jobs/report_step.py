"""What the steps share that run one of Assay's own analyses on a flow."""

import dataclasses
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import pyarrow as pa

from assay.api.result import Report
from assay.engine import Table
from assay.errors import AssayError
from assay.files import replacing
from assay.jobs.analyser import inherited_mask
from assay.jobs.flow import Flow
from assay.jobs.notation import agreed_hints, read_alike, typing_by
from assay.jobs.step import Sink
from assay.jobs.wiring import JobContext, Wiring
from assay.profiling.column import study_column
from assay.profiling.model import ProfileOptions
from assay.profiling.table import hints_for
from assay.sources import Found, ReadContext
from assay.sources.model import ReadLog

Made = TypeVar("Made", bound=Report)


def as_source(rows: Flow) -> Found:
    def read(log: ReadLog) -> Table:
        check_one_notation(rows)
        vars(log).update(vars(source.log), unnamed=[], sample=source.sample)
        if rows.inputs:  # A step may have moved or changed the cells.
            log.places = log.row_numbers = log.all_columns = log.texts_around = None
        return rows.table()

    source = rows.origin.loaded
    return Found(source.name, source.location, read, xlsx=None if rows.inputs else rows.origin.found.xlsx)


def with_own_rules(rows: Flow) -> Found:
    """Gives the rows as a source that has its workspace table's own rules, if they are still that whole table."""
    return replace(as_source(rows), registered=rows.origin.loaded.log.registered if rows.is_whole_table else None)


def check_one_notation(rows: Flow) -> None:
    """Refuses a column that would be misread in the notation of the rows' source, which these analyses use for all."""
    shared = hints_for(rows.loaded(), rows.context)
    for name in (field.name for field in rows.schema if pa.types.is_string(field.type)):
        for way in (way for way in rows.ways(name) if way is not rows.origin.hints):
            own = typing_by(way, rows, name)
            if not read_alike(rows, name, own, typing_by(shared, rows, name)):
                raise AssayError(
                    f"{name!r} writes numbers or dates differently from {rows.origin.loaded.name}, and would be "
                    "misread. Convert it first, with to-number or to-date."
                )


def shows_values(run: JobContext, *flows: Flow) -> bool:
    """These analyses mask a column by its name and cells. Where only its lineage tells, they show no values at all."""
    columns = ((rows, name) for rows in flows for name in rows.names)
    return run.values and (run.show_sensitive or not any(_seems_harmless(*each) for each in columns))


def _seems_harmless(rows: Flow, column: str) -> bool:
    """Tells whether the column's own name and cells would hide less than its lineage asks for."""
    inherited = inherited_mask(rows, column)
    if not inherited.is_sensitive:
        return False
    return study_column(rows.counted(column), agreed_hints(rows, column), ProfileOptions(top=1)).mask < inherited


def context_of(rows: Flow) -> ReadContext:
    """Leaves out the choice of tables and the sample, which the read step has applied already."""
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
