"""Number formats that say more than the number does: those of codes, such as `00000`, and those of currencies.

Any other format only rounds or decorates.
"""

import functools
import itertools
import operator
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Ints, from_numpy, matches
from assay.values.numbers import UNIT

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|.', re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(\d+)\]")
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "<>": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
_BARE_LITERALS = set("-+ ():123456789")
"""These need no quotes. Other bare characters make a format one for dates, decimals, fractions or percentages."""


@dataclass(frozen=True)
class _Section:
    """The part of a number format between two semicolons."""

    condition: tuple[str, int] | None
    literals: list[str]
    """What stands before, between and after the digits."""
    digits: str
    """A `0` for each digit that is always written, and a `#` for each other."""

    @property
    def is_padded(self) -> bool:
        """Whether it may show a leading zero."""
        shown = self.literals[0] + self.digits
        return re.search(r"^[^#]*0[0#]", shown) is not None

    def spell(self, numbers: Ints) -> pa.Array:
        """Spells numbers in this format. Its first place takes all the digits that the others leave."""
        text = pc.utf8_lpad(from_numpy(numbers).cast(pa.string()), len(self.digits.lstrip("#")), "0")
        parts: list[pa.Array | str] = [self.literals[0]]
        start = 0
        for place, literal in enumerate(self.literals[1:-1], 1):
            if literal:
                stop = place - len(self.digits)
                parts += [pc.binary_slice(text.view(pa.binary()), start, stop).view(pa.string()), literal]
                start = stop
        parts += [pc.utf8_slice_codeunits(text, start), self.literals[-1]]
        return pc.utf8_trim_whitespace(pc.binary_join_element_wise(*parts, ""))


def telling_formats(formats: Mapping[int, str]) -> dict[int, str]:
    """Picks those of a workbook's formats that may change a cell's text. A currency matters only beside another."""
    has_several = len(set(map(currency_of, formats.values())) - {""}) > 1
    return {key: each for key, each in formats.items() if is_code_format(each) or (has_several and currency_of(each))}


@functools.lru_cache(1 << 10)
def currency_of(number_format: str) -> str:
    """Returns a format's currency, as in `[$€-407]0.00`, `"$"0` or `0 "CHF"`, or an empty text if it has none."""
    if named := re.search(r"\[\$([^-\]]+)", number_format):
        return named[1].strip()
    literals = [token.strip('"\\ ') for token in _TOKEN.findall(number_format) if token[0] not in "[_*"]
    units = itertools.compress(literals, matches(pa.array(literals, pa.string()), UNIT))
    return next((unit for unit in units if unit != "%"), "")


def is_code_format(number_format: str) -> bool:
    return any(section.is_padded for section in _sections(number_format))


def spell_codes(numbers: Ints, number_format: str) -> pa.Array:
    """Spells whole numbers from 0 up as the sheet shows them. A number to which no section applies gives null."""
    text = pa.nulls(len(numbers), pa.string())
    for section in reversed(_sections(number_format)):
        if section.condition:
            sign, bound = section.condition
            applies = _COMPARISONS[sign](numbers, bound)
        else:
            applies = np.ones(len(numbers), bool)
        text = pc.if_else(from_numpy(applies), section.spell(numbers), text)
    return text


@functools.lru_cache(1 << 10)
def _sections(number_format: str) -> list[_Section]:
    """Returns the sections that apply to positive numbers: both in `[<=99999]00000;00000-0000`, and often the first.

    The list is empty unless all of them show only whole digits.
    """
    sections = []
    for is_separator, tokens in itertools.groupby(_TOKEN.findall(number_format), ";".__eq__):
        if not is_separator:
            if not (section := _section(list(tokens))):
                return []
            sections.append(section)
            if not section.condition:
                break
    return sections


def _section(tokens: list[str]) -> _Section | None:
    condition = None
    literals = [""]
    digits = ""
    for token in tokens:
        if token in "0#":
            digits += token
            literals.append("")
        elif compared := _CONDITION.fullmatch(token):
            condition = compared[1], int(compared[2])
        elif re.match(r"\[[hms]+\]", token, re.IGNORECASE):  # elapsed time
            return None
        elif token[0] in '"\\':
            literals[-1] += token[1:-1] if token[0] == '"' else token[1:]
        elif token in _BARE_LITERALS:
            literals[-1] += token
        elif token[0] not in "[_*":  # colours, locales and padding show no character
            return None
    return _Section(condition, literals, digits) if digits and not currency_of("".join(tokens)) else None
