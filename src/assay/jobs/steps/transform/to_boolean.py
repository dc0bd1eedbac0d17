import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import MistakeError
from assay.jobs.flow import Flow
from assay.jobs.step import Converter, Names
from assay.jobs.typed import Conversion, reader
from assay.jobs.wiring import Wiring
from assay.values.types import Typing


class ToBooleanStep(Conversion):
    """Reads true and false, yes and no, or 1 and 0, in any letter case. Missing cells and `N/A` become empty."""

    true: Names | None = None
    """Your own words for true. Give `false` with it."""
    false: Names | None = None
    """Your own words for false."""

    def wanted(self) -> str:
        return "true or false"

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        if self.true is None and self.false is None:
            return reader(rows, column, Typing("boolean"), wiring)
        if self.true is None or self.false is None:
            raise MistakeError("Give both 'true' and 'false', or neither.", "true")
        words = pc.utf8_lower(pa.array([*self.true, *self.false]))
        true_words = len(self.true)
        return lambda text: pc.less(pc.index_in(pc.utf8_lower(pc.utf8_trim_whitespace(text)), words), true_words)
