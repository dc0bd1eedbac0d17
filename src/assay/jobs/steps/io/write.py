from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

from assay.documents import MistakeError
from assay.jobs.flow import Flow
from assay.jobs.host import is_url
from assay.jobs.step import Names, Sink
from assay.jobs.steps.io.read import new_names, quote_and_escape
from assay.jobs.wiring import Wiring
from assay.phrases import counted
from assay.runs import StepResult
from assay.sources import formats
from assay.sources.csv.dialect import parse_delimiter
from assay.sources.model import Stream
from assay.sources.text import codec_name
from assay.sources.writers import FORMATS, CsvStyle, write_rows

_CSV_OPTIONS = ("delimiter", "quote", "escape", "quote_all", "header", "encoding")


class WriteStep(Sink):
    """Writes rows to a file, which takes its place only if the whole job succeeds."""

    to: str
    """Ends in .csv, .tsv, .csv.gz, .csv.zst, .xlsx, .parquet, .jsonl or .json."""
    columns: Names | None = None
    """Only these columns, in this order."""
    names: Names | None = None
    """A name for each of them, in place of its own."""
    overwrite: bool = True
    """False refuses to replace a file."""
    make_folder: bool = False
    """Makes the file's folder if it is missing."""
    delimiter: str | None = None
    """For CSV. Without it, that of a .csv source, or else commas or the source's semicolons. With it, `to` may have
    any other ending too."""
    quote: str = '"'
    """For CSV: the character around a cell, or `none`."""
    escape: str = "none"
    """For CSV: the character before a quote inside a cell. With `none`, the quote is doubled."""
    quote_all: bool = False
    """For CSV: quotes every cell that is not null, and not only those that need it."""
    header: bool | None = None
    """For CSV: false leaves the column names out. Without it, they are left out if the source had none."""
    encoding: str | None = None
    """For CSV. Without it, UTF-8. A character that the encoding lacks is an error."""

    def style(self, rows: Flow, path: Path) -> CsvStyle:
        given = [name for name in _CSV_OPTIONS if name in self.model_fields_set]
        if given and formats.of_output(path) is not formats.CSV:
            raise MistakeError(f"{given[0]!r} is only for CSV files.", given[0])
        like = CsvStyle.like(rows.origin.loaded)
        delimiter = parse_delimiter(self.delimiter) or like.delimiter
        quote, escape = quote_and_escape(self.quote, self.escape, delimiter)
        if self.quote_all and not quote:
            raise MistakeError("'quote_all' needs a quote.", "quote_all")
        return CsvStyle(
            delimiter,
            is_delimiter_chosen=self.delimiter is not None,
            byte_order_mark=like.byte_order_mark and not self.encoding,
            quote=quote,
            escape=escape,
            quote_all=self.quote_all,
            header=self.header,
            encoding=codec_name(self.encoding or "utf-8"),
        )

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        if is_url(self.to):
            raise MistakeError("To write to a database, use the step write-table.", "to")
        path = wiring.output(self.to, (*FORMATS, "") if self.delimiter else FORMATS, make_folder=self.make_folder)
        if not self.overwrite and path.exists():
            raise MistakeError(f"{path} exists already. Remove it, or allow overwriting it.", "overwrite")
        columns = rows.columns(self.columns)
        style = self.style(rows, path)
        if self.names:
            names = new_names(self.names, len(columns))
        else:
            names = columns = list(dict.fromkeys(columns))
        stored = {name: lineage.stored for name, lineage in rows.renamed(columns, names).items()}
        wiring.run.needs_every_row = True
        written = 0

        def batches() -> Iterator[pa.RecordBatch]:
            nonlocal written
            for batch in rows.batches():
                written += len(batch)
                yield batch.select(columns).rename_columns(names)

        def write() -> StepResult:
            schema = pa.schema([(new, rows.type_of(old)) for old, new in zip(columns, names, strict=True)])
            notes = write_rows(wiring.aside(path), Stream(schema, batches()), rows.engine, style, stored)
            done = f"{counted(written, 'row')} for {self.to}"
            return self.result(f"{done}. {' '.join(notes)}" if notes else done, rows=written)

        return write
