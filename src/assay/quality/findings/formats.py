"""Codes whose pattern is rare, in a column that keeps to a few."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column, cells_by
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import as_numpy, matches
from assay.values.classes import CLASSES
from assay.values.counted import Counted
from assay.values.shapes import shapes

_FEWEST_CELLS = 30
_MOST_PATTERNS = 5_000
_USUAL_SHARE, _USUAL_TOGETHER = 0.1, 0.8
_RARE_SHARE = 0.02
_FIXED_SHARE = 0.8
_CODES = (None, "phone", "postal_code", "us_state", "country_code", "currency_code", "vat_number")
_WORDS = (None, "first_name", "last_name", "full_name", "city", "country", "gender", "us_state")
# A digit or a sign between two small letters, or at the end of them.
_STRAY_IN_WORD = r".*(\p{Ll}[\d#$%*=?@^~|\\;\[\]{}<>]+\p{Ll}|\p{Ll}{2}[\d#$%*=@^~|\\]|(^| )[\d#$%*=@^~|\\]\p{Ll}{3}).*"
_STRAY_IN_WORD += r"|[^']*\pL''[^']*"  # a quote that was escaped once too often


def find(column: Column) -> Iterator[Suspects]:
    is_digits = column.type == "integer" and column.class_name in ("postal_code", "phone")
    if column.filled < _FEWEST_CELLS or column.is_prose or not (column.type == "text" or is_digits):
        return
    is_code = 2 * np.count_nonzero(matches(column.sample, r".*\d.*|\p{Lu}{2,4}")) > len(column.sample)
    if is_code and column.class_name in _CODES:
        yield from _rare_patterns(column)
    elif not is_code and column.class_name in _WORDS:
        yield from _strays_in_words(column)


def _rare_patterns(column: Column) -> Iterator[Suspects]:
    if (column.profile.distinct_patterns or 0) not in range(2, _MOST_PATTERNS):
        return
    exact = column.total(_count_patterns)
    outlines: Counter[str] = Counter()
    for pattern, cells in exact.items():
        outlines[_outline(pattern)] += cells
    rare_outlines = _rare(outlines)
    rare = {pattern for pattern in exact if _outline(pattern) in rare_outlines}
    usual = max(sorted(exact), key=exact.__getitem__)
    if exact[usual] >= _FIXED_SHARE * column.filled and _has_fixed_width(column, usual):
        rare |= _rare(exact)
    if not rare:
        return
    # A common value is its own excuse, unless its pattern is mostly that of rare ones.
    common = column.total(lambda values: _count_patterns(values.where(column.is_established(values.counts))))
    listed, excused = (
        pa.array(list(rare)),
        pa.array([each for each in rare if 2 * common[each] >= exact[each]], "string"),
    )

    def odd(values: Counted) -> pa.RecordBatch:
        patterns = shapes(values.trimmed)
        is_excused = as_numpy(pc.is_in(patterns, excused)) & column.is_established(values.counts)
        found = values.where(as_numpy(pc.is_in(patterns, listed)) & ~is_excused)
        # Postal codes with letters come in many patterns.
        if column.class_name == "postal_code" and "a" in usual.lower():
            found = found.where(~CLASSES["postal_code"].fits(found.trimmed))
        return suspect(found.text)

    yield Suspects(Reason("rare_format", "The pattern of letters, digits and signs is rare here.", "pattern"), odd)


def _count_patterns(values: Counted) -> Counter[str]:
    return cells_by(shapes(values.trimmed), values.counts)


def _outline(pattern: str) -> str:
    """Without lengths and capitals, and with a run of words, or a number with its marks, as one."""
    return re.sub(r"a+(?: a+)*", "a", re.sub(r"(?:^-)?9+(?:,999)*(?:\.9+(?![.9]))?", "9", pattern.lower()))


def _rare(patterns: Counter[str]) -> set[str]:
    total, most = patterns.total(), max(patterns.values())
    if sum(cells for cells in patterns.values() if cells >= _USUAL_SHARE * total) < _USUAL_TOGETHER * total:
        return set()
    bar = total * _USUAL_SHARE if most >= _FIXED_SHARE * total else max(total * _RARE_SHARE, 1.5)
    return {pattern for pattern, cells in patterns.items() if cells < bar}


def _has_fixed_width(column: Column, pattern: str) -> bool:
    """Counters and amounts have as many digits as they need: A-9, A-10. Leading zeros show a set width."""
    return "9" not in pattern or bool(column.class_name) or bool(matches(column.sample, r"(.*[^\d.,])?0\d.*").any())


def _strays_in_words(column: Column) -> Iterator[Suspects]:
    if 10 * np.count_nonzero(matches(column.sample, r".*[\d#$%*=@^~|\\].*")) > len(column.sample):
        return

    def strays(values: Counted) -> pa.RecordBatch:
        return suspect(
            values.where(matches(values.trimmed, _STRAY_IN_WORD) & ~column.is_established(values.counts)).text
        )

    yield Suspects(Reason("rare_format", "A digit or sign stands inside a word.", "inside_word"), strays)
