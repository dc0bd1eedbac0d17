"""Loads reference data, such as a dictionary or a list of synonyms, from a file or from another step's rows."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pydantic

from assay.documents import MistakeError
from assay.errors import AssayError
from assay.jobs.kernels import Rows
from assay.jobs.step import Names, Step
from assay.jobs.wiring import Wiring
from assay.sources import ReadOptions
from assay.sources.model import ReadLog
from assay.sources.text import text_lines
from assay.values.conversion import filled_text

_SHARE_OF_MEMORY = 40
"""Entries may take a fortieth of the memory limit, since as Python objects they grow about tenfold."""


class WithReferenceData(Step):
    """A step that holds a list of entries in memory."""

    file: str | None = None
    encoding: str | None = None
    """The file's encoding. Without it, it is detected."""
    with_: str | None = pydantic.Field(None, alias="with")
    """Another step, whose rows are the entries."""
    with_columns: Names | None = None
    case_sensitive: bool = True
    """With false, `it` matches `IT`."""

    def loading(
        self,
        wiring: Wiring,
        has_values: bool,
        add_lines: Callable[[pa.Array], None],
        add_rows: Callable[[list[pa.Array]], None],
    ) -> Wiring:
        """Passes the entries to `add_lines` or `add_rows`, and returns the wiring to build the step on.

        A file is read at once. Another step's rows are read just before this step's first row.
        """
        if [has_values, self.file is not None, self.with_ is not None].count(True) != 1:
            raise MistakeError("Give the entries in exactly one of 'values', 'file' and 'with'.")
        rows = wiring.input
        if self.file is not None:
            path = wiring.input_file(self.file)
            if not path.is_file():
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

        return wiring.with_input(rows.then_same_rows(rows.schema, load, other))


def _within(memory: int, parts: Iterable[pa.Array | pa.RecordBatch]) -> Iterator[pa.Array | pa.RecordBatch]:
    size = 0
    for part in parts:
        size += part.nbytes
        if size > memory // _SHARE_OF_MEMORY:
            raise AssayError("The entries do not fit in the memory allowed. Raise --memory, or use a look-up step.")
        yield part
