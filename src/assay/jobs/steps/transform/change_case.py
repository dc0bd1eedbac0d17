import re
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.jobs.flow import Flow
from assay.jobs.step import Converter, EachColumn, each_value
from assay.jobs.wiring import Wiring
from assay.values.buffers import is_ascii

_STARTS = {"title": r"(?<![^\W_])(?<!\w\w['’])[^\W\d_]", "sentence": r"(?:^|[.!?]\s)[\W_]*[^\W\d_]"}


class ChangeCaseStep(EachColumn):
    """Changes letter case."""

    case: Literal["upper", "lower", "title", "sentence"]
    """`title` starts each word with a capital, and `sentence` each sentence."""

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        if self.case in _STARTS:
            start = re.compile(_STARTS[self.case])
            return each_value(lambda text: start.sub(lambda found: found[0].upper(), text.lower()))
        # Python converts what is not ASCII, since Arrow misses that ß becomes SS and that a final Σ becomes ς.
        fast, exact = (pc.ascii_upper, str.upper) if self.case == "upper" else (pc.ascii_lower, str.lower)

        def convert(text: pa.Array) -> pa.Array:
            if is_ascii(text):
                return fast(text)
            beyond = pc.invert(pc.string_is_ascii(text)).fill_null(False)
            return pc.replace_with_mask(fast(text), beyond, each_value(exact)(text.filter(beyond)))

        return convert
