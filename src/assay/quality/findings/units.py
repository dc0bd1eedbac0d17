"""Numbers whose unit is spelled in several ways, or stands in a few cells only."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column, cells_by
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import as_numpy, matches, text_buffers, where
from assay.values.counted import Counted
from assay.values.numbers import UNIT
from assay.values.quantities import split_number

_QUANTITY = (
    rf"(?:(?:(?:{UNIT}) ?)?)(?:[-+]?\d+(?:[.,]\d+)*)"
    r"(?:(?: ?(?:%|\p{Sc}|[\pL°][\pL./²³]*(?: \pL[\pL./-]*){0,2}))?)"
)
_SYNONYMS = (
    "oz ounce|lb lbs pound|kg kilo kilogram|g gram|mg milligram|l ltr liter litre|ml milliliter millilitre|"
    "gal gallon|km kilometer kilometre|m meter metre|cm centimeter centimetre|mm millimeter millimetre|mi mile|"
    "ft foot feet|in inch inches|yd yard|h hr hrs hour|min mins minute|s sec secs second|d day|wk wks week|"
    "yr yrs year|% pct percent|pc pcs piece|€ eur euro|£ gbp"
)
_MEANINGS = {word: group.split()[0] for group in _SYNONYMS.split("|") for word in group.split()}
_CUSTOM = 0.6
"""A spelling that fills this share of a unit's cells may be written in the place of the others."""
_NEARLY_ALL = 0.8
"""A column holds quantities, and they have one unit, if this share of its cells do."""


def find(column: Column) -> Iterator[Suspects]:
    if not column.is_stored_as_text or not (column.is_number or (column.type == "text" and not column.class_name)):
        return
    if column.is_number and not column.profile.spelling and not column.profile.invalid:
        return
    if np.count_nonzero(matches(column.sample, _QUANTITY)) < _NEARLY_ALL * len(column.sample):
        return
    spellings = column.total(_count_spellings)
    if len(spellings) < 2:
        return
    if 2 * spellings["#"] > spellings.total():
        if odd := [each for each in spellings if each != "#" and (re.search(r"[^#\w]", each) or _is_known(each))]:
            reason = Reason("unit", "The number has a unit, though most in the column have none.", "added")
            yield Suspects(reason, _respelled(dict.fromkeys(odd, "#")))
        return
    usual = min(spellings, key=lambda each: (-spellings[each], each))
    same = {each for each in spellings if _meaning(each) == _meaning(usual)}
    cells = sum(spellings[each] for each in same)
    if cells < _NEARLY_ALL * spellings.total() or not (_is_known(usual) or len(_meaning(usual)) > 1):
        return
    remarks = {each: None for each in spellings if len(each.split()) > 2 and _first_unit(each) == _meaning(usual)}
    if _is_known(usual):
        others = dict.fromkeys(spellings.keys() - same - remarks.keys())
        yield Suspects(Reason("unit", "The number lacks the unit that the others have.", "lacking"), _respelled(others))
    reason = Reason("unit", "One unit is spelled in several ways.", "spelling")
    # One says 1 day and 2 days.
    variants = {each for each in same if each.rstrip("s") != usual.rstrip("s")}
    is_custom = spellings[usual] >= _CUSTOM * cells
    safe = {each for each in variants if is_custom and _is_known(each) and not _differs_in_prefix(each, usual)}
    yield Suspects(reason, _respelled({**dict.fromkeys(variants, usual), **remarks}, safe))


def _meaning(spelling: str) -> str:
    word = re.sub(r"[#. ]", "", spelling).lower()
    singular = word.removesuffix("s") if len(word) > 3 else word
    return _MEANINGS.get(word) or _MEANINGS.get(singular) or singular


def _first_unit(spelling: str) -> str:
    return _meaning(spelling.split()[1])


def _is_known(spelling: str) -> bool:
    is_money = bool(matches(pa.array([spelling.strip("# ")]), UNIT)[0])
    return is_money or (_meaning(spelling) in _MEANINGS and len(spelling.lstrip("#")) > 1)


def _differs_in_prefix(one: str, other: str) -> bool:
    """M is mega or million, and m is milli or metre; S is siemens, and s is second."""
    return {one.strip("# ")[:1], other.strip("# ")[:1]} in [
        set(pair) for pair in ("mM", "gG", "sS", "hH", "tT")
    ] and len(_meaning(one)) < 3


def _parts(values: Counted) -> tuple[Counted, pa.Array, pa.Array]:
    """Returns the quantities, their numbers, and their spellings with `#` for the number."""
    values = values.where(matches(values.trimmed, _QUANTITY))
    return values, *split_number(values.trimmed)


def _count_spellings(values: Counted) -> Counter[str]:
    data = text_buffers(values.trimmed)[1]
    if len(data) and data.min() >= ord("+") and data.max() <= ord("9"):
        return Counter({"#": values.rows})
    quantities, _, spellings = _parts(values)
    return cells_by(spellings, quantities.counts)


def _respelled(
    better: Mapping[str, str | None], safe: Collection[str] = ()
) -> pa.RecordBatch | Callable[[Counted], pa.RecordBatch]:
    odd = pa.array(list(better), pa.string())
    wanted = pc.split_pattern(pa.array(list(better.values()), pa.string()), "#")

    def respelled(values: Counted) -> pa.RecordBatch:
        quantities, numbers, spellings = _parts(values)
        is_odd = as_numpy(pc.is_in(spellings, odd))
        numbers, spellings = where(numbers, is_odd), where(spellings, is_odd)
        before, after = (pc.list_element(wanted, side).take(pc.index_in(spellings, odd)) for side in (0, 1))
        is_bare = pc.equal(before, after)
        numbers = pc.if_else(is_bare, pc.replace_substring_regex(numbers, r"^(-?\d+)\.0$", r"\1"), numbers)
        is_safe = as_numpy(pc.is_in(spellings, pa.array(list(safe), pa.string())))
        joined = pc.binary_join_element_wise(before, numbers, after, "")
        return suspect(
            where(quantities.text, is_odd), pc.replace_substring_regex(joined, r"^(\p{Sc})-", r"-\1"), is_safe
        )

    return respelled if better else suspect([])
