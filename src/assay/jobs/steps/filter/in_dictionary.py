import functools
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import Text
from assay.jobs.flow import Flow
from assay.jobs.reference import WithReferenceData
from assay.jobs.step import Filter, Names, Outlets
from assay.jobs.wiring import Wiring
from assay.values.buffers import Bools, as_numpy
from assay.values.conversion import filled_text


class InDictionaryStep(WithReferenceData, Filter):
    """Matches cells that are in a list of entries. A missing cell never is."""

    column: str
    """The column to look at."""
    values: list[Text] | None = None
    """The entries."""
    file: str | None = None
    """A text file with an entry on each line."""
    with_columns: Names | None = None
    """The other step's columns that hold entries. Without it, all."""
    _entries: list[pa.Array] = pydantic.PrivateAttr(default_factory=list)

    def build(self, wiring: Wiring) -> Outlets:
        self._entries.append(pa.array(self.values or [], pa.string()))

        def add_lines(lines: pa.Array) -> None:
            self._entries.append(pc.utf8_trim_whitespace(lines))

        return super().build(self.loading(wiring, self.values is not None, add_lines, self._entries.extend))

    def test(self, rows: Flow, wiring: Wiring) -> Callable[[pa.RecordBatch], Bools]:
        column = rows.column(self.column)

        def is_listed(batch: pa.RecordBatch) -> Bools:
            cells = self._folded(batch[column])
            # The entries may not be loaded yet when an empty batch comes.
            return as_numpy(pc.is_in(cells, self._distinct) if len(cells) else cells.is_valid())

        return is_listed

    @functools.cached_property
    def _distinct(self) -> pa.Array:
        return self._folded(pa.concat_arrays(self._entries)).drop_null().unique()

    def _folded(self, cells: pa.Array) -> pa.Array:
        text = filled_text(cells)
        return text if self.case_sensitive else pc.utf8_upper(text)
