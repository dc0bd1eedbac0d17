from typing import NamedTuple

import numpy as np

from assay.jobs.analyser import AnalysedColumn, MeasureAnalyser, Measures
from assay.values.buffers import Bools, Ints
from assay.values.characters import Characters, is_space
from assay.values.counted import Counted

# Each character gets one byte of these flags. A gap is white space that ends a word.
_LETTER, _UPPER, _DIGIT, _SPACE, _GAP, _DIACRITIC, _HAS_UPPER, _HAS_LOWER = (1 << bit for bit in range(8))


class _Figure(NamedTuple):
    total: int
    least: int
    most: int


class MeasureTextStep(MeasureAnalyser):
    """Counts characters, words, capitals, digits and white space. Null cells take no part in them."""

    TITLE = "Text"

    def measure(self, subject: AnalysedColumn) -> Measures:
        parts = list(subject.counted.map_with_blanks(_measure))
        cells = subject.counted.rows - subject.counted.nulls

        def total(name: str) -> int:
            return sum(part[name].total for part in parts)

        def extremes(name: str) -> Measures:
            return {
                f"Max {name}": max((part[name].most for part in parts), default=None),
                f"Min {name}": min((part[name].least for part in parts), default=None),
            }

        return {
            **subject.totals(),
            "Blank count": total("blank"),
            "Entirely uppercase count": total("all upper"),
            "Entirely lowercase count": total("all lower"),
            "Total char count": total("chars"),
            **extremes("chars"),
            "Avg chars": total("chars") / cells if cells else None,
            **extremes("white spaces"),
            "Avg white spaces": total("white spaces") / cells if cells else None,
            "Uppercase chars": total("upper"),
            "Uppercase chars (excl. first letters)": total("inner upper"),
            "Lowercase chars": total("letters") - total("upper"),
            "Digit chars": total("digits"),
            "Diacritic chars": total("diacritics"),
            "Non-letter chars": total("chars") - total("letters"),
            "Word count": total("words"),
            **extremes("words"),
        }


def _flags(character: str) -> int:
    is_letter = character.isalpha()
    holds = {
        _LETTER: is_letter,
        _UPPER: is_letter and character.isupper(),
        _DIGIT: character.isdecimal(),
        _SPACE: is_space(character),
        _GAP: character in " \t\n\r\f",
        _DIACRITIC: is_letter and not character.isascii(),
        _HAS_UPPER: character != character.upper(),
        _HAS_LOWER: character != character.lower(),
    }
    return sum(flag for flag, is_set in holds.items() if is_set)


def _measure(values: Counted) -> dict[str, _Figure]:
    characters = Characters(values.text)
    flags = characters.classes(_flags)

    def are(flag: int) -> Bools:
        return (flags & np.uint8(flag)).astype(np.bool_)

    letters = characters.count(are(_LETTER))
    in_word = ~are(_GAP)
    figures: dict[str, Ints | Bools] = {
        "chars": characters.lengths,
        "blank": characters.lengths == 0,
        "letters": letters,
        "upper": characters.count(are(_UPPER)),
        "inner upper": characters.count(_inner_capitals(characters, are(_LETTER), are(_UPPER))),
        "all upper": (letters > 0) & (characters.count(are(_HAS_UPPER)) == 0),
        "all lower": (letters > 0) & (characters.count(are(_HAS_LOWER)) == 0),
        "digits": characters.count(are(_DIGIT)),
        "diacritics": characters.count(are(_DIACRITIC)),
        "white spaces": characters.count(are(_SPACE)),
        "words": characters.count(in_word & ~characters.follows(in_word)),
    }
    return {name: _Figure(int(of @ values.counts), int(of.min()), int(of.max())) for name, of in figures.items()}


def _inner_capitals(characters: Characters, is_letter: Bools, is_upper: Bools) -> Bools:
    """Marks the capitals that are neither the first letter of a value nor the first after a full stop."""
    capitals = np.flatnonzero(is_upper)
    if not len(capitals):
        return is_upper
    is_mark = is_letter | (characters.points == ord("."))
    is_mark[characters.starts] = True
    marks = np.flatnonzero(is_mark)
    inner = np.zeros(len(is_upper), bool)
    inner[capitals] = is_letter[marks[np.searchsorted(marks, capitals) - 1]]
    inner[characters.starts] = False
    return inner
