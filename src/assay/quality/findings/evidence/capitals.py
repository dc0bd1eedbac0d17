"""How a value's capitals differ from those of its twins, and from the column's custom."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import PEOPLE
from assay.quality.findings.evidence.lineup import Lineup, Observations, Sign
from assay.quality.findings.model import Reason
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, matches, where
from assay.values.near_misses import is_proper_noun

TWIN = Reason("case", "Other cells write the same value with other capitals.", "twin")
CUSTOM = Reason("case", "Most other values use capitals in another way.", "custom")
_CASELESS = (*PEOPLE, "city", "country", "us_state", "country_code", "currency_code", "gender")
"""Classes in which capitals never tell two values apart."""
_CAPITALISED, _LOWER, _UPPER, _MIXED, _NO_LETTERS = range(5)
_RECASED = {_UPPER: pc.utf8_upper, _LOWER: pc.utf8_lower, _CAPITALISED: pc.utf8_title}
_CUSTOM_SHARE = 0.7
_CUSTOM_TIMES = 2
"""Of two spellings, the one in the column's own capitals is the usual one, unless the other is this much commoner."""
_TIMES_AGAINST_CUSTOM = 10
"""It is only wrong if the other is far more common, as NASA is beside Nasa."""
_TIMES_TO_MEND = 4
_LONGEST_CODE = 5


def measure(lineup: Lineup) -> Observations:
    if lineup.column.type not in ("text", "boolean") or not lineup.column.is_stored_as_text:
        return Observations()
    text, counts = lineup.values.trimmed, lineup.values.counts
    styles = _styles(text)
    cells = np.bincount(styles, lineup.weights, _NO_LETTERS + 1)[:_NO_LETTERS]
    custom = int(cells.argmax())
    claims = lineup.weights * np.where(styles == custom, _CUSTOM_TIMES, 1)
    order = np.argsort(-claims[: lineup.peers], kind="stable")
    found = as_numpy(pc.index_in(lineup.folded, lineup.folded.take(from_numpy(order))).fill_null(-1))
    twins = order[found]
    has_twin = (found >= 0) & as_numpy(pc.not_equal(text, text.take(from_numpy(twins))))
    times = np.where(has_twin, counts[twins] / counts, 0)
    figures = {
        "twin_times": times,
        "twin_follows_custom": has_twin & (styles[twins] == custom),
        "case": styles,
        "case_custom": custom,
        **lineup.company("case", from_numpy(styles)),
    }
    is_defended = has_twin & (styles == custom) & (styles[twins] != custom) & (times < _TIMES_AGAINST_CUSTOM)
    is_twin = has_twin & ~is_defended
    # Two spellings of a word split its rows, however common each is. In a code, capitals may carry meaning.
    is_word = is_twin & (styles != _MIXED) & (styles[twins] != _MIXED)
    is_word[is_word] = matches(where(text, is_word), r"(?s)\PN*\pL{4}\PN*")
    signs = [Sign(TWIN, is_twin, functools.partial(_twins, lineup, twins), proven=is_word)]
    if custom in _RECASED and cells[custom] >= _CUSTOM_SHARE * lineup.cells:
        # Elsewhere, a short word in capitals is an abbreviation, and one with digits a code.
        has_words = matches(text, r"\PN*\pL{4}\PN*")
        if custom == _UPPER:  # Capitals would not make Dublin one of NY, CA and TX.
            is_short = matches(text, r".{1,3}")
            has_words = is_short | (lineup.weights[is_short].sum() < _CUSTOM_SHARE * lineup.cells)
        is_against = (styles != custom) & (styles < _MIXED) & has_words
        signs.append(Sign(CUSTOM, is_against, functools.partial(_recased, text, custom)))
    return Observations(figures, signs, cleared=is_defended)


def _recased(text: pa.Array, custom: int, at: Ints) -> tuple[pa.Array, Bools]:
    """Nothing is suggested where some capitals may be meant, as in `DZ BANK` and `NRW.BANK`."""
    odd = text.take(from_numpy(at))
    may_be_meant = matches(odd, r"(?s)(.*\PL)?\p{Lu}{2,3}(\PL.*)?") & (custom != _UPPER)
    return pc.if_else(from_numpy(may_be_meant), None, _RECASED[custom](odd)), np.zeros(len(at), bool)


def _styles(text: pa.Array) -> Ints:
    is_capitalised = matches(text, r"(?s)\PL*\p{Lu}.*") & _is_plainly_cased(text) & ~_is_cased_as_a_code(text)
    tests = [as_numpy(pc.utf8_is_upper(text)), as_numpy(pc.utf8_is_lower(text))]
    tests += [is_capitalised, matches(text, r"(?s).*\p{Lu}.*")]
    return np.select(tests, [_UPPER, _LOWER, _CAPITALISED, _MIXED], _NO_LETTERS)


def _twins(lineup: Lineup, twins: Ints, at: Ints) -> tuple[pa.Array, Bools]:
    """In short symbols and in codes, capitals may carry meaning: mW and MW, aB3 and ab3."""
    odd, usual = lineup.values.take(at), lineup.values.take(twins[at])
    is_safe = (usual.counts >= _TIMES_TO_MEND * odd.counts) & _is_plainly_cased(odd.trimmed)
    is_safe &= _is_one_case(odd.trimmed) | _is_one_case(usual.trimmed)
    is_safe &= ~_is_cased_as_a_code(odd.trimmed) & ~_is_cased_as_a_code(usual.trimmed)
    if lineup.column.class_name not in _CASELESS and lineup.column.type != "boolean":
        is_safe &= matches(odd.trimmed, r".*\pL{4}.*") & matches(odd.trimmed, r"[\pL '’,&()-]+")
        pairs = zip(odd.where(is_safe).trimmed.to_pylist(), usual.where(is_safe).trimmed.to_pylist(), strict=True)
        is_safe[is_safe] = [not _may_mean_another_thing(*pair) for pair in pairs]
    return usual.text, is_safe


def _is_cased_as_a_code(text: pa.Array) -> Bools:
    """As in `GBp`, which is pence, and `MBps`."""
    return matches(text, r"(?s).*\p{Lu}{2}\p{Ll}.*")


def _may_mean_another_thing(one: str, usual: str) -> bool:
    """`Polish` is not `polish`, nor `Turkey` `turkey`; and the gene `Actb` is a mouse's, where `ACTB` is a human's."""
    if " " in usual:
        return False
    if usual.isupper():
        return one.istitle() and len(usual) <= _LONGEST_CODE
    return not one.isupper() and is_proper_noun(usual)


def _is_one_case(text: pa.Array) -> Bools:
    return as_numpy(pc.or_(pc.utf8_is_upper(text), pc.utf8_is_lower(text)))


def _is_plainly_cased(text: pa.Array) -> Bools:
    return ~matches(text, r"(?s).*\p{Ll}\p{Lu}.*")
