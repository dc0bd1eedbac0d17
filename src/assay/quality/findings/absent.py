"""Missing values, and the placeholders that stand for them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from assay.profiling.column import ColumnStudy
from assay.profiling.model import ColumnProfile
from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import as_numpy
from assay.values.counted import Counted

EMPTY = Reason("missing", "Empty, though the column is nearly always filled.")
PLACEHOLDER = Reason("placeholder", "A word or sign stands in for a missing value.")
_MOST_MISSING, _FEWEST_FILLED = 0.06, 20
"""Only in a column this full is an empty cell worth a look of its own. The score counts all empty cells."""
# A dash may mean zero and a star "withheld", so neither is ever emptied.
_WRITTEN_BY_PROGRAMS = re.compile(r"(?i:#n/a|#na|<na>|\\n|[(<\[](null|blank|empty)[)>\]])")
_WORD_FOR_NULL = re.compile(r"(?i:nan|nat|null|none|undefined|missing|empty|blank)")
_NOT_APPLICABLE = re.compile(r"(?i:na|n/a|n\.a\.?)")
_CLASSES_WITHOUT_WORDS = ("email", "phone", "url", "uuid", "ip_address")
_MARK, _NUMBER = re.compile(r"[(\[]?[A-Za-z][)\]]?"), re.compile(r"-?[\d.,]+")
_MARKED_SHARE, _FEWEST_MARKED = 0.05, 3
"""A letter is a table's mark for a withheld number if it fills this share of this many columns of numbers."""


def customary_placeholders(studies: Sequence[ColumnStudy], rows: int) -> frozenset[str]:
    """Returns the placeholders that fill most of some column, and outnumber the table's empty cells."""
    empty = sum(study.profile.missing for study in studies)
    listed = (each for study in studies for each in study.profile.placeholder_values[:1])
    return frozenset(each.value.strip() for each in listed if 2 * each.count > rows and each.count > empty)


def blanks(studies: Sequence[ColumnStudy], rows: int) -> dict[str, frozenset[str]]:
    """Returns for each column of numbers the words that stand for none by the table's custom, and so are no strays.

    Besides its customary placeholders these are marks such as `s` and `(D)`, by which statistics withhold a figure.
    """
    words = {study.profile.name: _words_among_numbers(study.profile, rows) for study in studies}
    marks = Counter(word for found in words.values() for word in found if _MARK.fullmatch(word))
    customs = customary_placeholders(studies, rows) | {mark for mark in marks if marks[mark] >= _FEWEST_MARKED}
    return {name: customs & found for name, found in words.items()}


def _words_among_numbers(profile: ColumnProfile, rows: int) -> set[str]:
    """Returns the frequent values that are no numbers, if most of the column's commonest values are."""
    listed = [*profile.values, *profile.invalid_values]
    words = [each for each in listed if not _NUMBER.fullmatch(each.value.strip())]
    are_few = 2 * len(words) < len(listed)
    return {each.value.strip() for each in words if are_few and each.count >= _MARKED_SHARE * rows}


def _is_nearly_full(column: Column) -> bool:
    return column.filled >= max((1 - _MOST_MISSING) * column.rows, _FEWEST_FILLED)


def empty_cells(column: Column) -> Iterator[Suspects]:
    if column.profile.missing and _is_nearly_full(column):
        yield Suspects(EMPTY, suspect([""]))


def placeholders(column: Column, customary: frozenset[str]) -> Iterator[Suspects]:
    is_nearly_full = _is_nearly_full(column)
    if words := column.typing.placeholders - (frozenset() if is_nearly_full else customary):
        listed = pa.array(list(words))
        parts = column.study.counted.map(lambda values: values.where(as_numpy(pc.is_in(values.trimmed, listed))))
        found = Counted.joined(parts).text.to_pylist()
        # Where a value is expected, emptying the cell would only trade one fault for another.
        safe = [not is_nearly_full and _means_no_value(text.strip(), column) for text in found]
        yield Suspects(PLACEHOLDER, suspect(found, [""] * len(found), safe))


def _means_no_value(text: str, column: Column) -> bool:
    """`NULL` may be a surname or a ticker, and `N/A` beside empty cells, or beside yes and no, is an answer."""
    if _WRITTEN_BY_PROGRAMS.fullmatch(text):
        return True
    holds_no_words = column.is_number or column.is_moment or column.class_name in _CLASSES_WITHOUT_WORDS
    if _NOT_APPLICABLE.fullmatch(text):
        return holds_no_words and not column.profile.missing
    return holds_no_words and bool(_WORD_FOR_NULL.fullmatch(text))
