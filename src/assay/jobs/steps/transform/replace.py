import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from assay.documents import MistakeError, Text
from assay.jobs.flow import Flow
from assay.jobs.step import Converter, EachColumn, check_pattern
from assay.jobs.wiring import Wiring


class ReplaceStep(EachColumn):
    """Replaces text wherever it stands in a cell."""

    find: Text = pydantic.Field(min_length=1)
    """What to look for."""
    with_: Text = pydantic.Field("", alias="with")
    r"""What to put there. With `regex`, `\1` is the first group."""
    regex: bool = False
    """Whether `find` is a regular expression, in RE2's syntax."""

    def converter(self, column: str, rows: Flow, wiring: Wiring) -> Converter:
        if not self.regex:
            return lambda text: pc.replace_substring(text, self.find, self.with_)
        check_pattern(self.find, "find")
        try:
            pc.replace_substring_regex(pa.array([""]), self.find, self.with_)
        except pa.ArrowInvalid as error:
            raise MistakeError(f"'with' does not suit the pattern: {error}.", "with") from None
        return lambda text: pc.replace_substring_regex(text, self.find, self.with_)
