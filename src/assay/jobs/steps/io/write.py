from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow as pa

from assay.api.reading import parse_delimiter
from assay.documents import MistakeError
from assay.jobs.flow import Flow
from assay.jobs.host import is_url
from assay.jobs.step import Names, Sink
from assay.jobs.wiring import Wiring
from assay.report.text import counted
from assay.runs import StepResult
from assay.sources.model import Stream
from assay.sources.writers import FORMATS, CsvStyle, write_rows


class Write(Sink):
    """Writes rows to a file, which takes its place only if the whole job succeeds."""

    to: str
    """Ends in .csv, .tsv, .csv.gz, .csv.zst, .xlsx, .parquet, .jsonl or .json."""
    columns: Names | None = None
    """Only these columns, in this order."""
    delimiter: str | None = None
    """For CSV. Without it, a .csv file has commas, or semicolons if its source had."""

    def style(self, rows: Flow) -> CsvStyle:
        style = CsvStyle.like(rows.origin.log.reading)
        return replace(style, delimiter=parse_delimiter(self.delimiter) or style.delimiter)

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        if is_url(self.to):
            raise MistakeError("To write to a database, use the step write-table.", "to")
        path, names, style = wiring.output(self.to, FORMATS), rows.columns(self.columns), self.style(rows)
        wiring.run.writes_rows = True
        written = 0

        def batches() -> Iterator[pa.RecordBatch]:
            nonlocal written
            for batch in rows.batches():
                written += len(batch)
                yield batch.select(names)

        def write() -> StepResult:
            schema = pa.schema([rows.schema.field(name) for name in names])
            write_rows(wiring.aside(path), Stream(schema, batches()), rows.engine, style)
            return self.result(f"{counted(written, 'row')} for {self.to}", rows=written)

        return write
