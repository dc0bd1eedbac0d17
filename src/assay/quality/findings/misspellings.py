"""Rare values, and rare words, that are nearly the same as a frequent one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import Ints, as_numpy, from_numpy, matches
from assay.values.counted import Counted
from assay.values.near_misses import (
    differ_in_codes,
    differ_in_numbers,
    edit_distances,
    is_known_name,
    is_slip_inside_word,
)

PEOPLE = ("first_name", "last_name", "full_name")
_FEWEST_TIMES = 4
"""A frequent value occurs this often, and this many times as often as its misspelling."""
_MOST_FREQUENT = 2_000
_MOST_PAIRS = 10_000_000
_MOST_EDITS = 8
_LONGEST = 250


@dataclass(frozen=True)
class _Slip:
    wrong: str
    right: str
    edits: int
    times: float
    """How many times as frequent the right spelling is."""
    is_only_choice: bool


@dataclass(frozen=True)
class _Slips:
    found: list[_Slip]
    share: float
    """Of the rare values, those that are near a frequent one. It is high where there are no real rare values."""


def find(column: Column) -> Iterator[Suspects]:
    if column.type != "text" or column.values is None or column.profile.distinct < 2:
        return
    reason = Reason("misspelling", "The value is nearly the same as a much more frequent one.")
    yield Suspects(reason, [_whole_values(column, column.values)])
    if not column.class_name:
        reason = Reason("misspelling", "A word is nearly the same as a much more frequent one.")
        yield Suspects(reason, [_words(column, column.values)])


def _whole_values(column: Column, values: Counted) -> pa.RecordBatch:
    data_class = column.study.data_class
    slips = _slips(values, covering=0.4, are_alike=differ_in_numbers)
    found = [slip for slip in slips.found if not is_known_name(slip.wrong.strip())]
    if data_class and data_class.verify:
        found = [slip for slip in found if not data_class.accepts(slip.wrong.strip())]
    if data_class and data_class.closed:
        found = [slip for slip in found if len(slip.right) > 3]  # any short code is near another
    if column.class_name in PEOPLE and slips.share < 0.5:
        found = [slip for slip in found if slip.times >= 10 and len(slip.right) >= 6]
    # One near miss may be a real word. Several, in a column with hardly another rare value, are slips.
    sure = {
        slip.wrong
        for slip in found
        if slip.edits == 1 and slip.times >= 10 and slip.is_only_choice and is_slip_inside_word(slip.wrong, slip.right)
    }
    is_slip_prone = len(sure) >= 5 and slips.share >= 0.8 and column.class_name not in PEOPLE
    return suspect(
        [slip.wrong for slip in found],
        [slip.right if slip.is_only_choice else None for slip in found],
        [is_slip_prone and slip.wrong in sure for slip in found],
    )


def _words(column: Column, values: Counted) -> pa.RecordBatch:
    """For values that seldom repeat but are made of few words. In free text, near words are mostly both real."""
    if not pc.match_substring(column.sample, " ").true_count or pc.sum(pc.binary_length(values.text)).as_py() > 1 << 22:
        return suspect([])
    lists = pc.split_pattern(values.text, " ")
    encoded, owners = lists.flatten().dictionary_encode(), as_numpy(pc.list_parent_indices(lists))
    counts = np.bincount(as_numpy(encoded.indices), values.counts[owners]).astype(np.int64)
    words = Counted(encoded.dictionary, counts).where(matches(encoded.dictionary, r"\pL{4,}"))
    slips = _slips(words, covering=0.9, are_alike=_differ_in_ending)
    right = {slip.wrong: slip.right for slip in slips.found if slip.times >= 10}
    if slips.share < 0.6 or not right:
        return suspect([])
    is_wrong = as_numpy(pc.is_in(lists.flatten(), pa.array(list(right))))
    found = values.text.take(from_numpy(np.unique(owners[is_wrong]))).to_pylist()
    return suspect(found, [" ".join(right.get(word, word) for word in text.split(" ")) for text in found])


def _differ_in_ending(one: str, other: str) -> bool:
    """A plural, or a word cut short."""
    return one in other or other in one


def _slips(values: Counted, covering: float, are_alike: Callable[[str, str], bool]) -> _Slips:
    """Sought only where frequent values fill the `covering` share of the cells. Pairs that `are_alike` are real."""
    is_frequent = values.counts >= _FEWEST_TIMES
    is_rare = values.counts * _FEWEST_TIMES <= values.counts.max(initial=0)
    if not is_rare.any() or values.counts[is_frequent].sum() < covering * values.rows:
        return _Slips([], 0)
    is_short = as_numpy(pc.binary_length(values.text)) <= _LONGEST
    frequent = values.where(is_frequent & is_short).commonest(_MOST_FREQUENT)
    rare = values.where(is_rare & is_short).rarest(_MOST_PAIRS // max(len(frequent), 500))
    if not len(frequent) or not len(rare):
        return _Slips([], 0)
    rights, wrongs = frequent.text.to_pylist(), rare.text.to_pylist()
    lengths = as_numpy(pc.utf8_length(frequent.text))
    allowed = np.clip((lengths + 1) // 4, 1, _MOST_EDITS).astype(np.int8)
    left, right = (pc.utf8_lower(each.trimmed).to_pylist() for each in (rare, frequent))
    edits = edit_distances(left, right, int(allowed.max()))
    recased = rare.counts[(edits == 0).sum(axis=1) > (rare.counts >= frequent.counts[-1])]
    is_near = (edits <= allowed) & (edits > 0) & (frequent.counts >= _FEWEST_TIMES * rare.counts[:, None])
    is_near &= lengths > 1
    edits = np.where(is_near, edits, np.int8(_MOST_EDITS + 1))
    nearest = edits.argmin(axis=1)  # the commonest of equals
    found = []
    for at in np.flatnonzero(is_near.any(axis=1)).tolist():
        to = nearest[at]
        if not are_alike(wrongs[at], rights[to]):
            is_only = np.count_nonzero(edits[at] == edits[at, to]) == 1
            found.append(
                _Slip(wrongs[at], rights[to], int(edits[at, to]), frequent.counts[to] / rare.counts[at], is_only)
            )
    return _plausible(found, values, recased)


def _plausible(near: list[_Slip], values: Counted, recased: Ints) -> _Slips:
    """The shorter the value and the more the edits, the more of the column's rarest values must be near misses too."""
    counts = dict(values.pairs())
    bar = max(float(np.median([counts[slip.wrong] for slip in near])) if near else 0, 2)
    rarest = int(np.count_nonzero(values.counts <= bar) - np.count_nonzero(recased <= bar))
    share = sum(counts[slip.wrong] <= bar for slip in near) / max(rarest, 1)
    is_slip_prone = share >= 0.6 and len(near) >= 3

    def is_plausible(slip: _Slip) -> bool:
        if slip.times < 10 and counts[slip.wrong] > 3 * bar:
            return False
        if len(slip.right) <= 3 or differ_in_codes(slip.wrong, slip.right):
            return is_slip_prone and share >= 0.8 and slip.times >= 10
        if slip.edits == 1:
            return share >= 0.3 or len(slip.right) >= 6
        return is_slip_prone

    return _Slips([slip for slip in near if is_plausible(slip)], share)
