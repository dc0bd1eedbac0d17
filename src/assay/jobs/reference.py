"""The entries of a dictionary or a list of synonyms: in the job, in a file, or in another step's rows."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pydantic

from assay.documents import MistakeError
from assay.errors import AssayError
from assay.jobs.fusing import Rows
from assay.jobs.step import Names, Step
from assay.jobs.wiring import Wiring
from assay.sources import ReadOptions
from assay.sources.model import ReadLog
from assay.sources.text import text_lines
from assay.values.conversion import filled_text

_SHARE_OF_MEMORY = 40
"""As Python's objects, entries take about ten times their bytes."""


class Referring(Step):
    file: str | None = None
    encoding: str | None = None
    """The file's. Without it, it is detected."""
    with_: str | None = pydantic.Field(None, alias="with")
    """Another step, whose rows are the entries."""
    with_columns: Names | None = None
    case_sensitive: bool = True
    """False takes `it` for `IT`."""

    def loading(
        self,
        wiring: Wiring,
        has_values: bool,
        add_lines: Callable[[pa.Array], None],
        add_rows: Callable[[list[pa.Array]], None],
    ) -> Wiring:
        """Hands over a file's lines now, or the other step's columns before this step's first row."""
        if has_values + (self.file is not None) + (self.with_ is not None) != 1:
            raise MistakeError("Give the entries in exactly one of 'values', 'file' and 'with'.")
        rows = wiring.input
        if self.file is not None:
            if not (path := wiring.input_file(self.file)).is_file():
                raise MistakeError(f"There is no file {path}.", "file")
            context = dataclasses.replace(wiring.run.context, options=ReadOptions(encoding=self.encoding))
            for lines in _within(rows.engine.memory, text_lines(path, context, ReadLog())):
                add_lines(lines)
        if self.with_ is None:
            return wiring
        other = wiring.other(self.with_)
        columns = other.columns(self.with_columns)

        def load() -> Rows:
            with wiring.blaming():
                for batch in _within(rows.engine.memory, other.select(columns, columns).batches()):
                    add_rows(list(map(filled_text, batch.columns)))
            return rows.rows()

        waiting = rows.then(rows.schema, load, other)
        waiting.keeps_rows = lambda: True
        return wiring.with_input(waiting)


def _within(memory: int, parts: Iterable[pa.Array | pa.RecordBatch]) -> Iterator[pa.Array | pa.RecordBatch]:
    size = 0
    for part in parts:
        if (size := size + part.nbytes) > memory // _SHARE_OF_MEMORY:
            raise AssayError("The entries do not fit in the memory allowed. Raise --memory, or use a look-up step.")
        yield part
