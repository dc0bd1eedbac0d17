"""What a class is, and what counts as evidence for one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Bools, as_numpy
from assay.values.types import ValueType

Test = Callable[[str], bool]

# Shapes are read by both RE2 and `re`, which share no way to say "any letter".
LETTER = r"[^\x00-@\[-`{-\x7f]"
DIGITS: tuple[ValueType, ...] = ("text", "integer")


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiles on first use, so that a run pays only for the patterns that it meets."""
    return re.compile(pattern, re.ASCII)


def header_words(header: str) -> list[str]:
    """The words of a header in lower case: `billingZIPCode_2` has `billing`, `zip` and `code`."""
    return [word.lower() for word in compiled(r"[A-Z]+(?![a-z\x80-\u024f])|[A-Z]?[a-z\x80-\u024f]+").findall(header)]


@dataclass(frozen=True)
class Clue:
    """One way to recognise a column: most values have the shape, and `share` of them show the sign and are members."""

    lengths: tuple[int, int]
    # How often a value of this shape in an unrelated column passes. At 1, the header must break the tie.
    chance: float
    # Narrower than the class's own shape, which it defaults to.
    shape: str | None = None
    # Cheap, so that libraries are loaded and called only for columns that show it.
    sign: Test | None = None
    share: float = 0.7
    types: tuple[ValueType, ...] = ("text",)


@dataclass(frozen=True)
class DataClass:
    """A meaning that a column can have."""

    name: str
    label: str
    shape: str
    clues: tuple[Clue, ...]
    # Words that break a tie in this class's favour, as a pattern over the header's last words, in lower case.
    header: str
    verify: Test | None = None
    personal: bool = False
    sensitive: bool = False
    # Whether a value that does not fit is wrong, and not merely unusual.
    closed: bool = True
    # Headers of other things that take these same values, as counties and firms take the names of people.
    namesakes: str | None = None

    def accepts(self, value: str) -> bool:
        """Whether one trimmed value is a valid member."""
        return bool(compiled(self.shape).fullmatch(value)) and (self.verify is None or self.verify(value))

    def fits(self, text: pa.Array) -> Bools:
        """Whether each trimmed, distinct value is a valid member."""
        shaped = pc.match_substring_regex(text, f"^(?:{self.shape})$")
        fitting: Bools = as_numpy(pc.and_kleene(shaped, text.is_valid())).copy()
        if self.verify:
            fitting[fitting.copy()] = np.fromiter(map(self.verify, text.filter(shaped).to_pylist()), np.bool_)
        return fitting
