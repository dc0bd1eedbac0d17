import re
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.jobs.flow import Flow
from assay.jobs.step import Converter, EachColumn, each_value
from assay.jobs.wiring import Wiring
from assay.values.buffers import is_ascii
from assay.values.normal.capitals import capitalise_words, title_case

_SENTENCE_START = re.compile(r"(?:^|[.!?]\s)[\W_]*[^\W\d_]")


def _sentence_case(text: str) -> str:
    return _SENTENCE_START.sub(lambda found: found[0].upper(), text.lower())


_BY_VALUE = {"title": title_case, "words": capitalise_words, "sentence": _sentence_case}


class ChangeCaseStep(EachColumn):
    """Changes letter case."""

    case: Literal["upper", "lower", "title", "words", "sentence"]
    """`title` writes names as English does: `Bank of America`, `McDonald III`. `words` starts every word with a
    capital, and `sentence` every sentence."""

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        if self.case in _BY_VALUE:
            return each_value(_BY_VALUE[self.case])
        # Python converts what is not ASCII, since Arrow misses that ß becomes SS and that a final Σ becomes ς.
        fast, exact = (pc.ascii_upper, str.upper) if self.case == "upper" else (pc.ascii_lower, str.lower)

        def convert(text: pa.Array) -> pa.Array:
            if is_ascii(text):
                return fast(text)
            beyond = pc.invert(pc.string_is_ascii(text)).fill_null(False)
            return pc.replace_with_mask(fast(text), beyond, each_value(exact)(text.filter(beyond)))

        return convert
