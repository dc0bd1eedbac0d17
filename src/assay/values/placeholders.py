"""Values that stand for a missing one. Whether they do depends on the column that they stand in."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Bools, as_numpy, text_buffers, where

_ALWAYS = (
    *("n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "null", "(null)", "<null>", "[null]", "\\n", "nat", "nan", "na"),
    *("(blank)", "(empty)", "(none)", "<none>", "undefined", "not available", "k.a.", "n.d.", "n/d", "s/o"),
    *("0000-00-00", "0000-00-00 00:00:00", "00.00.0000", "00/00/0000", "$ -", "$-"),
)
_SYMBOLS = ("-", "--", "---", "–", "—", ".", "..", "...", "…", "?", "??", "???", "*", "**", "***", "****", "*****", "_")
_WORDS = ("none", "nil", "unknown", "missing", "empty", "blank", "tbd", "tba", "not applicable", "no data", "xxx")
_NUMBER_MARKS = ("x", "/", ":", "nd", "nr")
"""Statistical offices write these for a figure that is withheld or unknown."""
_ALL = frozenset((*_ALWAYS, *_SYMBOLS, *_WORDS, *_NUMBER_MARKS))
_ALL_IN_ARROW = pa.array(sorted(_ALL))
_LONGEST = max(map(len, _ALL))
_ALSO_NAMES = {"NA": "[A-Z]{2}", "Na": "[A-Z][a-z]?", "na": "[a-z]{2}", "Nan": "[A-Z][a-z]+", "Nat": "[A-Z][a-z]+"}
"""Namibia, sodium, Nauruan and two given names, each with the shape that its peers would have."""
_ALSO_NAMES |= {"NAT": "[A-Z]{3}", "nat": "[a-z]+", "NAN": "[A-Z]{3}"}
_MOST_CATEGORIES = 50


def could_be_placeholder(text: str) -> bool:
    return text.lower() in _ALL


def spells_null(text: str) -> bool:
    """Whether a placeholder is what programs write for null, and not a mark or a word that could mean more."""
    return text.lower() in _ALWAYS


def spell_null(trimmed: pa.Array) -> pa.Array:
    return pc.is_in(pc.ascii_lower(trimmed), pa.array(_ALWAYS))


def could_be_placeholders(trimmed: pa.Array) -> Bools:
    """No value may be null."""
    offsets, data = text_buffers(trimmed)
    could_be = np.diff(offsets) <= _LONGEST
    if len(data):
        could_be &= data.take(offsets[1:] - 1, mode="clip") - np.uint8(ord("1")) > 8  # most numbers stop here
        could_be &= data.take(offsets[:-1], mode="clip") - np.uint8(ord("1")) > 8
    if could_be.any():
        could_be[could_be] = as_numpy(pc.is_in(pc.ascii_lower(where(trimmed, could_be)), _ALL_IN_ARROW))
    return could_be


def placeholders_in_text(
    candidates: Iterable[str], others: Sequence[str], *, distinct: int, rows: int
) -> frozenset[str]:
    """Which candidates stand for missing in a text column, given a sample of its other values.

    In a column of numbers or dates, they all do.
    """
    is_category = distinct <= _MOST_CATEGORIES and rows >= 2 * distinct and bool(others)
    found = set()
    for text in candidates:
        if peers := _ALSO_NAMES.get(text):
            is_real = 10 * sum(bool(re.fullmatch(peers, other)) for other in others) >= max(len(others), 1)
        elif text in _SYMBOLS:
            is_real = bool(others) and not any(character.isalnum() for other in others for character in other)
        else:
            is_real = text.lower() in _NUMBER_MARKS or (is_category and text.lower() in _WORDS)
        if not is_real:
            found.add(text)
    return frozenset(found)
