from typing import Literal

import pyarrow.compute as pc

from assay.jobs.flow import Flow
from assay.jobs.step import Converter, EachColumn
from assay.jobs.wiring import Wiring
from assay.values.buffers import trim

_TRIMS = {"both": trim, "left": pc.utf8_ltrim_whitespace, "right": pc.utf8_rtrim_whitespace, "none": lambda text: text}


class TrimStep(EachColumn):
    """Removes white space."""

    sides: Literal["both", "left", "right", "none"] = "both"
    """Which ends to trim."""
    squeeze: bool = False
    """Also makes each run of white space one space."""

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        trimmed: Converter = _TRIMS[self.sides]
        if self.squeeze:
            return lambda text: pc.replace_substring_regex(trimmed(text), r"[\s\pZ]+", " ")
        return trimmed
