"""Rare values, and rare words, that are nearly the same as a frequent one."""

import re
from collections import Counter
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
    is_slip_of,
)

PEOPLE = ("first_name", "last_name", "full_name")
_FEWEST_TIMES = 4
"""A frequent value occurs this often, and this many times as often as its misspelling."""
_MOST_FREQUENT = 2_000
_MOST_PAIRS = 10_000_000
_MOST_EDITS = 8
_LONGEST = 250
_FEWEST_SLIPS = 5
_JOINT = re.compile(r"(?<=[^\W\d_])(?:[-,] ?| )(?=[^\W\d_])")
_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class _Slip:
    wrong: str
    right: str
    count: int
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
    reason = Reason("misspelling", "The value is nearly the same as a much more frequent one.", "value")
    yield Suspects(reason, _whole_values(column, column.values))
    if not column.class_name:
        reason = Reason("misspelling", "A word is nearly the same as a much more frequent one.", "word")
        yield Suspects(reason, _words(column, column.values))


def _whole_values(column: Column, values: Counted) -> pa.RecordBatch:
    data_class = column.data_class
    slips = _slips(values, covering=0.4, are_alike=_are_numbered)
    found = [slip for slip in slips.found if not is_known_name(slip.wrong.strip())]
    if data_class and data_class.verify:
        found = [slip for slip in found if not data_class.accepts(slip.wrong.strip())]
    if data_class and data_class.closed:
        found = [slip for slip in found if len(slip.right) > 3]  # any short code is near another
    if column.class_name in PEOPLE:
        # Rare names abound, and the same slip is seldom made twice.
        found = [slip for slip in found if slip.times >= 10 * (slip.count - 1)]
        if slips.share < 0.5:
            found = [slip for slip in found if slip.times >= 10 and len(slip.right) >= 6]
    sure = set() if column.class_name in PEOPLE else _sure(found, slips.share)
    return suspect(
        [slip.wrong for slip in found],
        [slip.right if slip.is_only_choice else None for slip in found],
        [slip.wrong in sure for slip in found],
    )


def _sure(found: list[_Slip], share: float) -> set[str]:
    """One near miss may be a real word. Several, in a column with hardly another rare value, are slips."""
    clear = [slip for slip in found if slip.edits == 1 and slip.times >= 10 and slip.is_only_choice]
    sure = {slip.wrong for slip in clear if is_slip_inside_word(slip.wrong, slip.right)}
    if share >= 0.9:
        # Real words have a neighbour or two. A value with a swarm of them is mistyped, at any of its letters.
        swarms = Counter(slip.right for slip in clear)
        in_swarms = (slip for slip in clear if swarms[slip.right] >= max(_FEWEST_SLIPS, 2 * slip.count))
        sure |= {slip.wrong for slip in in_swarms if slip.times >= 20 and _is_only_mistyped(slip.wrong, slip.right)}
    return sure if len(sure) >= _FEWEST_SLIPS and share >= 0.8 else set()


def _is_only_mistyped(wrong: str, right: str) -> bool:
    """Whether they differ within words, and in no number, code, sign or ending that could have a meaning."""
    if _differ_in_joints(wrong, right):
        return True
    changed = set(_WORD.findall(right)) - set(_WORD.findall(wrong))
    are_words = bool(changed) and all(word.isalpha() and len(word) >= (5 if word.isupper() else 4) for word in changed)
    has_same_signs = [*filter(lambda each: not each.isalpha(), wrong)] == [
        *filter(lambda each: not each.isalpha(), right)
    ]
    return are_words and has_same_signs and is_slip_of(wrong, right)


def _differ_in_joints(one: str, other: str) -> bool:
    """New York and NewYork."""
    return _JOINT.sub("", one) == _JOINT.sub("", other)


def _are_numbered(one: str, other: str) -> bool:
    return differ_in_numbers(one, other) and not _differ_in_joints(one, other)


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
            count = int(rare.counts[at])
            found.append(_Slip(wrongs[at], rights[to], count, int(edits[at, to]), frequent.counts[to] / count, is_only))
    return _plausible(_without_rewordings(found, rights), values, recased)


def _without_rewordings(near: list[_Slip], frequent: list[str]) -> list[_Slip]:
    """A value made of the column's usual words is real: North Salem beside South Salem."""
    suspected = {slip.wrong for slip in near}
    usual = {word for value in frequent if value not in suspected for word in _WORD.findall(value)}

    def is_reworded(slip: _Slip) -> bool:
        words = _WORD.findall(slip.wrong)
        return len(words) > 1 and usual.issuperset(words) and words != _WORD.findall(slip.right)

    return [slip for slip in near if not is_reworded(slip)]


def _plausible(near: list[_Slip], values: Counted, recased: Ints) -> _Slips:
    """The shorter the value and the more the edits, the more of the column's rarest values must be near misses too."""
    bar = max(float(np.median([slip.count for slip in near])) if near else 0, 2)
    rarest = int(np.count_nonzero(values.counts <= bar) - np.count_nonzero(recased <= bar))
    share = sum(slip.count <= bar for slip in near) / max(rarest, 1)
    is_slip_prone = share >= 0.6 and len(near) >= 3

    def is_plausible(slip: _Slip) -> bool:
        if slip.times < 10 and slip.count > 3 * bar:
            return False
        if len(slip.right) <= 3 or differ_in_codes(slip.wrong, slip.right):
            return is_slip_prone and share >= 0.8 and slip.times >= 10
        if slip.edits == 1:
            return share >= 0.3 or len(slip.right) >= 6
        return is_slip_prone

    return _Slips([slip for slip in near if is_plausible(slip)], share)
