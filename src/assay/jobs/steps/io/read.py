import dataclasses
import string
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pydantic

from assay.api.context import read_options
from assay.documents import MistakeError
from assay.jobs.flow import Flow
from assay.jobs.kernels import Rows
from assay.jobs.lineage import Origin
from assay.jobs.step import MAIN, Names, Outlets, Step, with_columns
from assay.jobs.wiring import Wiring
from assay.quality.narrowing import narrowed
from assay.sources import Found, Loaded, ReadContext, ReadOptions, find_one, open_rows, refuse_malformed
from assay.sources.csv.dialect import DELIMITERS
from assay.sources.databases.source_table import database_table
from assay.sources.model import Described, ReadLog, Stream
from assay.sources.names import unique_names
from assay.values.buffers import from_numpy


class FlowSource(Step):
    """What the steps that start a flow share."""

    source: str
    """A file, folder, pattern or database URL."""
    names: Names | None = None
    """A name for each column, in place of the source's own."""
    columns: Names | None = None
    """Only these columns, in this order."""
    where: str | None = None
    """Only the rows that this SQL condition picks, as `--where` does. It uses the source's own names for columns."""
    row_number: str | None = None
    """Adds a column of this name that counts the rows from 1."""
    max_malformed: pydantic.NonNegativeInt | None = None
    """How many malformed rows may be left out. Without it: none if the job writes or diffs rows, else any number."""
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
    latest_year: int | None = pydantic.Field(None, ge=1000, le=9999)
    """The last year that two digits stand for: with 2030, `45` is 1945."""

    def options(self) -> ReadOptions:
        return read_options(self.model_dump())  # type: ignore[arg-type]

    def find(self, wiring: Wiring, context: ReadContext) -> Found:
        raise NotImplementedError

    def build(self, wiring: Wiring) -> Outlets:
        if self.from_ is not None:
            raise MistakeError("A step that reads a source takes no `from`.", "from")
        run = wiring.run
        log = ReadLog()
        context = dataclasses.replace(run.context, options=self.options())
        found = self.find(wiring, context)
        from_database = self.columns if database_table(found) and not self.names else None  # A file's stay a stream.
        (found,) = narrowed([found], context, self.where, from_database or ())
        rows = open_rows(found, context, log)
        run.inputs.append(found.location)
        read = 0

        def refuse_lost_rows() -> None:
            if run.needs_every_row or self.max_malformed is not None:
                refuse_malformed(found.name, log, self.max_malformed or 0)

        def counted(stream: Stream) -> Iterator[pa.RecordBatch]:
            nonlocal read
            with wiring.blaming():
                for batch in stream.batches:
                    read += len(batch)
                    refuse_lost_rows()
                    origin.see(batch)
                    yield batch
                refuse_lost_rows()

        def produce() -> Rows:
            nonlocal read
            engine = context.engine
            if isinstance(rows, Stream):
                return engine.load(rows.schema, counted(rows)) if engine.cluster else counted(rows)
            read = rows.rows
            origin.table = rows
            wiring.blamed(refuse_lost_rows)()
            return engine.load(rows.schema, rows.batches()) if engine.cluster and not rows.is_spread else rows

        @run.sources.callback
        def let_go() -> None:
            """Drops the open source, which may hold a lock on its database."""
            nonlocal rows
            rows = loaded.table

        loaded = Loaded(found.name, found.location, context.engine.store(rows.schema, ()), log, context.options.sample)
        origin = Origin(loaded, context, found)
        flow = Flow(context, origin, rows.schema, produce, ())
        run.tally.sources[flow] = lambda: dataclasses.replace(Described(**loaded.description()), rows=read)
        shaped = self._reshaped(flow)
        has_all_columns = self.names in (None, flow.names) and set(flow.names) <= set(shaped.names)
        shaped.is_whole_table = has_all_columns and not log.narrowing
        return {MAIN: shaped}

    def _reshaped(self, flow: Flow) -> Flow:
        if self.names:
            flow = flow.select(flow.names, new_names(self.names, len(flow.names)))
        if self.columns:
            names = list(dict.fromkeys(flow.columns(self.columns)))
            flow = flow.select(names, names)
        return _numbered(flow, self.row_number) if self.row_number else flow


class ReadStep(FlowSource):
    """Reads one table of any SOURCE. An option that is left out is taken from the table's settings in the workspace, or
    else detected, as by `assay profile`."""

    table: str | None = None
    """The table or sheet, where the source has several."""
    delimiter: str | None = None
    """One character, or `tab`."""
    quote: str = '"'
    """The character around a cell, or `none`."""
    escape: str | None = None
    """The character that makes the next one plain text, or `none`."""
    keep_lone_escapes: bool = False
    """Takes `escape` for plain text, unless a quote or another escape follows it."""
    fit_rows: bool = False
    """For CSV: a row with too few cells gets nulls, and one with too many is cut. Neither is malformed, and the result
    names their lines."""
    exact_layout: bool = False
    """Looks for no titles, footers, margins or repeated headers. The header is on `header_row`, or else on line 1, and
    every later line that is not empty is a row."""
    sample: str | None = None
    """As `--sample`."""
    seed: pydantic.NonNegativeInt | None = None
    """For a random sample."""

    def options(self) -> ReadOptions:
        options = super().options()
        quote, escape = quote_and_escape(self.quote, self.escape or "none", options.delimiter)
        return dataclasses.replace(
            options,
            quote=quote,
            escape=None if self.escape is None else escape,
            keep_lone_escapes=self.keep_lone_escapes,
            fit_rows=self.fit_rows,
            exact_layout=self.exact_layout,
            header_row=1 if self.exact_layout and options.header_row is None else options.header_row,
        )

    def find(self, wiring: Wiring, context: ReadContext) -> Found:
        return find_one(wiring.run.host.source(self.source), context)


def quote_and_escape(quote: str, escape: str, delimiter: str | None) -> tuple[str, str]:
    """Returns both characters, or empty text for `none`. A quote that escapes itself is only doubled, and no escape."""
    for option, text in (("quote", quote), ("escape", escape)):
        if text != "none" and (len(text) != 1 or text not in string.punctuation or text in (delimiter or DELIMITERS)):
            raise MistakeError(f"{option!r} takes one ASCII symbol other than the delimiter, or the word none.", option)
    return "" if quote == "none" else quote, "" if escape in ("none", quote) else escape


def new_names(names: list[str], columns: int) -> list[str]:
    if len(names) != columns:
        raise MistakeError(f"'names' has {len(names)} names, but there are {columns} columns.", "names")
    if unique_names(names) != names:
        raise MistakeError("Each of 'names' must be filled in, and differ from the others.", "names")
    return names


def _numbered(rows: Flow, name: str) -> Flow:
    if rows.find(name):
        raise MistakeError(f"There is a column {name!r} already. Give the row number another name.", "row_number")
    return rows.in_order(
        lambda batch, before: with_columns(batch, {name: from_numpy(np.arange(len(batch)) + before + 1)})
    )
