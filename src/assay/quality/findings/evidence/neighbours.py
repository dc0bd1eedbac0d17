"""How near a value is to a more frequent one."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import PEOPLE
from assay.quality.findings.evidence.lineup import Lineup, Observations, Sign, spread
from assay.quality.findings.model import Reason
from assay.values.buffers import Bools, Floats, Ints, as_numpy, from_numpy, matches
from assay.values.letters import Letters
from assay.values.near_misses import Spellings, is_known_name, is_slip_of, likest
from assay.values.shapes import shapes

NEAR = Reason("misspelling", "The value is nearly the same as a much more frequent one.", "value")
TIMES = 3
"""A value is at least this many times as frequent as its misspelling."""
_TIMES_ITS_RIVAL = 10
"""Of two values near a slip, the one that is this many times as frequent is meant."""
_MOST_NUMBERS = 100
"""Any number is one edit from another, so only this many of the commonest are looked for."""
_MOST_LIKENED = 32
"""Values are also compared, over any number of edits, with this many of the commonest."""
_LONGEST_LIKENED = 128
_LABEL = r"(\b|\d)([[:alpha:]]|[ivx]+)\b|\d"
"""A digit, a lone letter or a Roman numeral, as in Type A, 12b and Henry VII."""


def measure(lineup: Lineup) -> Observations:
    column, counts = lineup.column, lineup.values.counts
    frequent = int(np.count_nonzero(lineup.weights > 1))
    if not frequent:
        return Observations()
    is_text = not (column.is_number or column.is_moment)
    listed = lineup.folded[: frequent if is_text else min(frequent, _MOST_NUMBERS)]
    nearest, second = Spellings(listed).nearest(lineup.folded)
    times = np.where(nearest >= 0, counts[nearest] / counts, 0)
    is_near = times >= TIMES
    near = np.flatnonzero(is_near)
    wrong, right = lineup.folded.take(from_numpy(near)), lineup.folded.take(from_numpy(nearest[near]))
    has_same_pattern = as_numpy(pc.equal(shapes(wrong), shapes(right)))
    are_codes = _is_code(lineup.values.take(near).trimmed) & _is_code(lineup.values.take(nearest[near]).trimmed)
    in_digits = _are_equal_without(r"\d|[+-]$", wrong, right)
    in_label = _are_equal_without(_LABEL, wrong, right) & _has_label(wrong) & _has_label(right)
    edit = {
        **edits(wrong, right),
        "edit_keeps_pattern": has_same_pattern,
        "edit_in_signs": _are_equal_without(r"[[:punct:] ]", wrong, right),
        "edit_in_short_word": _are_equal_without(r"\b[[:alpha:]]{1,3}\b", wrong, right),
        "edit_in_number": in_digits | in_label,
        "edit_in_code": are_codes,
    }
    swarms = np.bincount(nearest[is_near & lineup.is_peer], minlength=len(listed))
    is_rare = ~lineup.is_common | (counts == 1)
    figures: dict[str, Floats | float] = {
        "near_times": times,
        "near_share": np.where(nearest >= 0, counts[nearest] / lineup.cells, 0),
        "near_rival": np.where(second >= 0, counts[second] / counts[nearest], 0),
        "near_swarm": np.where(is_near, swarms[nearest], 0.0),
        "rare_with_neighbour": lineup.share(is_near, among=is_rare),
        "common_with_neighbour": lineup.share(nearest >= 0, among=~is_rare),
        **{name: spread(figure, near, len(lineup)) for name, figure in edit.items()},
    }
    # Swapped letters seldom make another right value, so they show how prone the column is to slips.
    figures["rare_with_swap"] = lineup.share(np.asarray(figures["edit_swaps"]) > 0, among=is_rare)
    figures["has_codes"] = lineup.has_codes
    if not is_text:
        return Observations(figures)
    figures["likeness"] = _likeness(lineup)
    is_known = np.array([is_known_name(each) for each in wrong.to_pylist()], bool)
    figures["is_known_name"] = spread(is_known, near, len(lineup))
    # Room 13 is no misspelling of Room 12, nor Iraq of Iran. They are other values. USX may be wrong, but for what?
    is_other = np.zeros(len(lineup), bool)
    is_other[near] = np.where(edit["edit_replaces"], is_known | edit["edit_in_number"], is_known & ~are_codes)
    is_near[near] = ~(edit["edit_in_number"] | (are_codes & edit["edit_replaces"]) | lineup.has_codes)
    is_clear = (second < 0) | (counts[second] < np.maximum(TIMES * counts, counts[nearest] / _TIMES_ITS_RIVAL))
    is_clear[near] &= ~(edit["edit_in_signs"] & edit["edit_at_end"])  # A star may point to a footnote.
    is_clear &= ~is_near[nearest]  # The nearest value may be a slip too.
    sign = Sign(NEAR, is_near, functools.partial(_suggested, lineup, nearest, is_clear))
    return Observations(figures, [sign], is_other)


def edits(wrong: pa.Array, right: pa.Array) -> dict[str, Bools]:
    """Describes the one edit that lies between the two texts of each pair."""
    ones, others = Letters(wrong), Letters(right)
    has_same_letters = ones.mean(ones.points) == others.mean(others.points)
    at_end = _are_equal_without("(?s).$", wrong, right) | _starts_with(wrong, right) | _starts_with(right, wrong)
    return {
        "edit_adds": ones.lengths > others.lengths,
        "edit_drops": ones.lengths < others.lengths,
        "edit_swaps": (ones.lengths == others.lengths) & has_same_letters,
        "edit_replaces": (ones.lengths == others.lengths) & ~has_same_letters,
        "edit_at_start": ones.points[ones.starts] != others.points[others.starts],
        "edit_at_end": at_end,
    }


def _are_equal_without(pattern: str, wrong: pa.Array, right: pa.Array) -> Bools:
    return as_numpy(pc.equal(*(pc.replace_substring_regex(each, pattern, "") for each in (wrong, right))))


def _is_code(text: pa.Array) -> Bools:
    """Marks single signs, short abbreviations, and capitals mixed with digits."""
    return matches(text, r".|\p{Lu}{2,3}|\p{Ll}{2}|[\p{Lu}\d ./-]*\d[\p{Lu}\d ./-]*")


def _has_label(text: pa.Array) -> Bools:
    return as_numpy(pc.match_substring_regex(text, _LABEL))


def _starts_with(longer: pa.Array, shorter: pa.Array) -> Bools:
    return as_numpy(pc.equal(pc.utf8_slice_codeunits(longer, 0, -1), shorter))


def _likeness(lineup: Lineup) -> Floats:
    """Returns how like each rare value is to one of the commonest, from 0 to 1."""
    counts, text = lineup.values.counts, pc.utf8_slice_codeunits(lineup.folded, 0, _LONGEST_LIKENED)
    common = min(int(np.count_nonzero(lineup.weights * TIMES > counts[0])), _MOST_LIKENED)
    rare = np.flatnonzero(counts * TIMES <= counts[0])
    return spread(likest(text.take(from_numpy(rare)), text[:common])[1], rare, len(lineup))


def _suggested(lineup: Lineup, nearest: Ints, is_clear: Bools, at: Ints) -> tuple[pa.Array, Bools]:
    wrong, right = lineup.values.take(at), lineup.values.take(nearest[at])
    is_slip = np.array(list(map(is_slip_of, wrong.trimmed.to_pylist(), right.trimmed.to_pylist())), bool)
    return right.text, is_slip & is_clear[at] & (lineup.column.class_name not in PEOPLE)
