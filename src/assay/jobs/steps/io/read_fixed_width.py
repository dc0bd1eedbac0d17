from typing import Annotated

import pydantic

from assay.jobs.steps.io.read import FlowSource
from assay.jobs.wiring import Wiring
from assay.sources import Found, ReadContext
from assay.sources.csv import fixed_width


class ReadFixedWidthStep(FlowSource):
    """Reads a text file whose columns stand at fixed positions. A line of another length is malformed."""

    source: str
    """The file."""
    widths: Annotated[list[pydantic.PositiveInt], pydantic.Field(min_length=1)] | pydantic.PositiveInt
    """Of each column, in characters. One number by itself is the width of all."""
    trim: bool = True
    """Removes the white space around each cell."""
    short_lines: bool = False
    """Accepts lines that end early, as they do once an editor has stripped their last spaces."""

    def find(self, wiring: Wiring, context: ReadContext) -> Found:
        layout = fixed_width.FixedWidthLayout(self.widths, self.trim, self.short_lines)
        return fixed_width.find(wiring.run.host.path(self.source), layout, context)
