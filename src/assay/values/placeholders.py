"""Values that stand for a missing one. Whether they do depends on the column that they stand in."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Bools, as_numpy, text_buffers, where
from assay.values.counted import Counted

_ALWAYS = (
    *("n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "null", "(null)", "<null>", "[null]", "\\n", "nat", "nan", "na"),
    *("(blank)", "(empty)", "(none)", "<none>", "undefined", "not available", "k.a.", "n.d.", "n/d", "s/o"),
    *("0000-00-00", "0000-00-00 00:00:00", "00.00.0000", "00/00/0000", "$ -", "$-"),
)
_SYMBOLS = ("-", "--", "---", "–", "—", ".", "..", "...", "…", "?", "??", "???", "*", "**", "***", "****", "*****", "_")
_WORDS = ("none", "nil", "unknown", "missing", "empty", "blank", "tbd", "tba", "not applicable", "no data", "xxx")
_NUMBER_MARKS = ("x", "/", ":", "nd", "nr")
"""Statistical offices write these for a figure that is withheld or unknown."""
CANDIDATES = frozenset((*_ALWAYS, *_SYMBOLS, *_WORDS, *_NUMBER_MARKS))
"""Every text that is a placeholder in some column, in lower case."""
_ALL_IN_ARROW = pa.array(sorted(CANDIDATES))
_LONGEST = max(map(len, CANDIDATES))
_ALSO_NAMES = {"NA": "[A-Z]{2}", "Na": "[A-Z][a-z]?", "na": "[a-z]{2}", "Nan": "[A-Z][a-z]+", "Nat": "[A-Z][a-z]+"}
"""These are also Namibia, sodium, Nauruan and the like. Each is listed with the shape that its peers would have."""
_ALSO_NAMES |= {"NAT": "[A-Z]{3}", "nat": "[a-z]+", "NAN": "[A-Z]{3}"}
_SHARE_OF_PEERS = 0.1
_MOST_CATEGORIES = 50
_NAMES = ("null", "na", "nan", "nat", "nil", "none", "blank")
"""People and tickers have these names."""
_NAME_HEADER = re.compile(r"(?i)name|naam|\bnom\b|apellido|cognome|ticker|symbol")
_NAME = re.compile(r"[^\W\d_]+(?:[ '.-]{1,2}[^\W\d_]+)*")
_FEW_NAMESAKES = 3
_WORLD_REGIONS = frozenset(["emea", "apac", "apj", "latam", "mena", "anz", "eu", "eur", "europe", "asia"])
"""Beside these, NA is North America."""


def could_be_placeholder(text: str) -> bool:
    return text.lower() in CANDIDATES


def may_be_name(text: str) -> bool:
    """Tells whether a placeholder is a real name or code in a column that has others like it, as `Nil` or `NA` is."""
    return text in _ALSO_NAMES or (text.lower() in _NAMES and not text.islower())


def spells_null(text: str) -> bool:
    """Tells whether a placeholder is what programs write for null, and not a mark or word that could mean more."""
    return text.lower() in _ALWAYS


def spell_null(trimmed: pa.Array) -> pa.Array:
    """Marks the values for which `spells_null` holds."""
    return pc.is_in(pc.ascii_lower(trimmed), pa.array(_ALWAYS))


def could_be_placeholders(trimmed: pa.Array) -> Bools:
    """Marks the values that are placeholders in some columns. No value may be null."""
    offsets, data = text_buffers(trimmed)
    could_be = np.diff(offsets) <= _LONGEST
    if len(data):  # no placeholder starts or ends with a digit from 1 to 9, which rules out most numbers quickly
        could_be &= data.take(offsets[1:] - 1, mode="clip") - np.uint8(ord("1")) > 8
        could_be &= data.take(offsets[:-1], mode="clip") - np.uint8(ord("1")) > 8
    if could_be.any():
        could_be[could_be] = as_numpy(pc.is_in(pc.ascii_lower(where(trimmed, could_be)), _ALL_IN_ARROW))
    return could_be


def placeholders_in_text(
    candidates: Counted, sample: Counted, *, header: str, distinct: int, rows: int
) -> frozenset[str]:
    """Returns the candidates that stand for missing in a text column, given a sample of its other values.

    In a column of numbers or dates, all candidates do.
    """
    others = sample.trimmed.to_pylist()
    is_category = distinct <= _MOST_CATEGORIES and rows >= 2 * distinct and bool(others)
    says_names = bool(_NAME_HEADER.search(header))
    # A program writes its word for null in every gap. A name is about as common as other names.
    most_namesakes = max(2 * sample.counts.max(initial=0), _FEW_NAMESAKES)
    cells: Counter[str] = Counter()
    for text, count in zip(candidates.trimmed.to_pylist(), candidates.counts.tolist(), strict=True):
        cells[text] += count

    def is_real(text: str) -> bool:
        if text in _SYMBOLS:  # a symbol is a value only in a column of symbols
            return bool(others) and not any(character.isalnum() for other in others for character in other)
        if text.lower() in _NUMBER_MARKS or (is_category and text.lower() in _WORDS):
            return True
        if text == "NA" and any(other.lower() in _WORLD_REGIONS for other in others):
            return True
        if text in _ALSO_NAMES and _share(others, _ALSO_NAMES[text]) >= _SHARE_OF_PEERS:
            return True
        may_be_name = text.istitle() or (text.isupper() and says_names) or (text == "NULL" and not is_category)
        return (
            text.lower() in _NAMES and may_be_name and cells[text] <= most_namesakes and _is_among_names(text, others)
        )

    return frozenset(text for text in cells if not is_real(text))


def _share(values: Sequence[str], pattern: str) -> float:
    return sum(bool(re.fullmatch(pattern, value)) for value in values) / max(len(values), 1)


def _is_among_names(text: str, others: Sequence[str]) -> bool:
    """Tells whether most other values are words in the same case: `Null` beside Smith, `NULL` beside SMITH."""
    alike = [other for other in others if other[0].isupper() and other.isupper() == text.isupper()]
    if text.isupper() and {len(other) for other in alike} in ({1}, {2}, {3}):
        return False  # codes of one width, such as those of states
    return 2 * sum(bool(_NAME.fullmatch(other)) for other in alike) > len(others)
