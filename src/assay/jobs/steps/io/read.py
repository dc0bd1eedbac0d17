import dataclasses
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pydantic

from assay.api.reading import read_options
from assay.documents import MistakeError
from assay.engine import Table
from assay.jobs.flow import Flow
from assay.jobs.step import MAIN, Names, Outlets, Step, with_columns
from assay.jobs.wiring import Wiring
from assay.sources import Found, Loaded, ReadContext, find_one, open_rows, refuse_malformed
from assay.sources.model import ReadLog, Stream
from assay.values.buffers import from_numpy


class Read(Step):
    """Reads one table of any SOURCE. What is left out is detected, as by `assay profile`."""

    source: str
    """A file, folder, pattern or database URL."""
    table: str | None = None
    """The table or sheet, where the source has several."""
    columns: Names | None = None
    """Only these columns, in this order."""
    row_number: str | None = None
    """Adds a column of this name that counts the rows from 1."""
    max_malformed: pydantic.NonNegativeInt = 0
    """How many malformed rows a job that writes rows may leave out."""
    delimiter: str | None = None
    """One character, or `tab`."""
    encoding: str | None = None
    """Such as `cp1251`."""
    header_row: pydantic.PositiveInt | None = None
    """The line that holds the column names."""
    header: bool = True
    """False if there are no column names."""
    day_first: bool | None = None
    """How later steps read 01/02/2024."""
    decimal_comma: bool | None = None
    """How later steps read 1,234."""
    sample: str | None = None
    """As `--sample`."""
    seed: pydantic.NonNegativeInt | None = None
    """For a random sample."""

    def find(self, wiring: Wiring) -> tuple[Found, ReadContext]:
        context = dataclasses.replace(wiring.run.context, options=read_options(self.model_dump()))  # type: ignore[arg-type]
        return find_one(wiring.run.host.source(self.source), context), context

    def build(self, wiring: Wiring) -> Outlets:
        if self.from_ is not None:
            raise MistakeError("A step that reads a source takes no `from`.", "from")
        run, log = wiring.run, ReadLog()
        found, context = self.find(wiring)
        rows = open_rows(found, context, log)
        run.inputs.append(found.location)
        run.logs.append(log)

        def refuse_lost_rows() -> None:
            if run.writes_rows:
                refuse_malformed(found.name, log, self.max_malformed)

        def counted(stream: Stream) -> Iterator[pa.RecordBatch]:
            with wiring.blaming():
                for batch in stream.batches:
                    refuse_lost_rows()
                    run.read += len(batch)
                    yield batch
                refuse_lost_rows()

        def produce() -> Iterator[pa.RecordBatch] | Table:
            if isinstance(rows, Stream):
                return counted(rows)
            wiring.blamed(refuse_lost_rows)()
            run.read += rows.rows
            return rows

        origin = Loaded(found.name, found.location, context.engine.store(rows.schema, ()), log, context.options.sample)
        flow = Flow(context, origin, rows.schema, produce, ())
        if self.columns:
            names = list(dict.fromkeys(flow.columns(self.columns)))
            flow = flow.map(lambda batch: batch.select(names))
        return {MAIN: _numbered(flow, self.row_number) if self.row_number else flow}


def _numbered(rows: Flow, name: str) -> Flow:
    if rows.find(name):
        raise MistakeError(f"There is a column {name!r} already. Give the row number another name.", "row_number")
    return rows.in_order(
        lambda batch, before: with_columns(batch, {name: from_numpy(np.arange(len(batch)) + before + 1)})
    )
