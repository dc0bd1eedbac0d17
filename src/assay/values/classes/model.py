"""What a class is, and what counts as evidence for one."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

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
    """Returns the words of a header in lower case: `billingZIPCode_2` has `billing`, `zip` and `code`."""
    return [word.lower() for word in compiled(r"[A-Z]+(?![a-z\x80-\u024f])|[A-Z]?[a-z\x80-\u024f]+").findall(header)]


class Clue(NamedTuple):
    """One way to recognise a column: most values have the shape, and `share` of them show the sign and are valid."""

    lengths: tuple[int, int]
    """The clue is tried only if a typical value's length is within these two."""
    chance: float
    """How often a value of this shape passes in an unrelated column. At 1, the header must name the class too."""
    shape: str | None = None
    """A regular expression that is narrower than the class's own shape, which is used if there is none."""
    sign: Test | None = None
    """A cheap test that comes first, so that slow libraries are loaded only for columns that pass it."""
    share: float = 0.7
    types: tuple[ValueType, ...] = ("text",)


@dataclass(frozen=True)
class DataClass:
    """A meaning that a column can have."""

    name: str
    label: str
    shape: str
    """A regular expression that every valid value matches."""
    clues: tuple[Clue, ...]
    header: str
    """A regular expression for the last words, in lower case, of the headers that name this class."""
    verify: Test | None = None
    """A further test for values that have the shape, such as that of a check digit."""
    personal: bool = False
    sensitive: bool = False
    """Whether reports mask its values."""
    closed: bool = True
    """Whether a value that does not fit is wrong, and not merely unusual."""
    namesakes: str | None = None
    """Matches headers of other things that take the same values, as counties and firms take the names of people."""

    def accepts(self, value: str) -> bool:
        return bool(compiled(self.shape).fullmatch(value)) and (self.verify is None or self.verify(value))

    def fits(self, text: pa.Array) -> Bools:
        """Marks the valid ones among trimmed, distinct values."""
        shaped = pc.match_substring_regex(text, f"^(?:{self.shape})$")
        fitting: Bools = as_numpy(pc.and_kleene(shaped, text.is_valid())).copy()
        if self.verify:
            fitting[fitting.copy()] = np.fromiter(map(self.verify, text.filter(shaped).to_pylist()), np.bool_)
        return fitting
