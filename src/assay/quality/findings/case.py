"""Values whose capitals differ from those of their twins, or from the column's custom."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import Bools, as_numpy, from_numpy, matches, where
from assay.values.counted import Counted
from assay.values.near_misses import is_proper_noun

_NAMES = ("first_name", "last_name", "full_name", "city", "country")
_CASELESS = (*_NAMES, "us_state", "country_code", "currency_code", "gender")
"""Classes in which capitals never tell two values apart."""
_MOST_AGAINST_CUSTOM = 0.05
_LONGEST_CODE = 5


def unlike_twins(column: Column) -> Iterator[Suspects]:
    if _has_capitals(column) and column.values is not None:
        reason = Reason("case", "Most cells write the same value with other capitals.", "twin")
        yield Suspects(reason, _twins(column, column.values))


def unlike_column(column: Column) -> Iterator[Suspects]:
    is_long_prose = column.is_prose and column.values is None
    if (
        _has_capitals(column)
        and not is_long_prose
        and column.class_name in (None, *_CASELESS, "street_address", "postal_code", "email")
    ):
        yield from _against_custom(column)


def _has_capitals(column: Column) -> bool:
    return column.type in ("text", "boolean") and column.is_stored_as_text


def _twins(column: Column, values: Counted) -> pa.RecordBatch:
    if len(pc.utf8_lower(values.text).unique()) == len(values):
        return suspect([])
    values = values.commonest(len(values))
    folded = pc.utf8_lower(values.trimmed)
    first = as_numpy(pc.index_in(folded, folded)).astype(np.int64)
    usual = values.take(first)
    is_variant = (usual.counts >= 2 * values.counts) & as_numpy(pc.not_equal(values.trimmed, usual.trimmed))
    # In short symbols and in codes, capitals may carry meaning: mW and MW, aB3 and ab3.
    is_caseless = column.class_name in _CASELESS or column.type == "boolean"
    is_words = matches(values.trimmed, r"\PN*\pL{4}\PN*") & _is_plainly_cased(values.trimmed)
    if not is_caseless:
        is_variant &= is_words | (usual.counts >= 5 * values.counts)
    # A value that follows the column's custom yields only to a twin that is far more common, as Nasa does to NASA.
    is_customary = ~_is_one_case(values.trimmed)
    if 2 * values.counts[is_customary].sum() > values.rows:
        is_variant &= ~(is_customary & _is_one_case(usual.trimmed)) | (usual.counts >= 10 * values.counts)
    is_safe = ((is_words & matches(values.trimmed, r"[\pL '’,&()-]+")) | is_caseless) & (
        usual.counts >= 4 * values.counts
    )
    is_safe &= _is_plainly_cased(values.trimmed) & (_is_one_case(values.trimmed) | _is_one_case(usual.trimmed))
    is_safe &= is_variant & ~_is_cased_as_a_code(values.trimmed) & ~_is_cased_as_a_code(usual.trimmed)
    if not is_caseless:
        pairs = zip(*(where(each.trimmed, is_safe).to_pylist() for each in (values, usual)), strict=True)
        is_safe[is_safe] = [not _may_mean_another_thing(*pair) for pair in pairs]
    return suspect(values.text, usual.trimmed, is_safe).filter(from_numpy(is_variant))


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


def _against_custom(column: Column) -> Iterator[Suspects]:
    upper, lower = (test(column.sample).true_count for test in (pc.utf8_is_upper, pc.utf8_is_lower))
    most = 0.9 * len(column.sample)
    if upper > most:
        custom, odd = "in capitals", r".*\p{Ll}.*"
    elif lower > most:
        custom, odd = "in small letters", r"\P{Ll}*\p{Lu}{2}\P{Ll}*"
        if not column.is_prose and 10 * column.profile.distinct < column.filled:
            odd += r"|\p{Lu}\p{Ll}.*"
    elif np.count_nonzero(matches(column.sample, r"\p{Lu}.*\p{Ll}.*")) > most:
        # Elsewhere, a lone word in capitals is as likely an abbreviation.
        shouted = r"\p{Lu}{4}" if column.class_name in _NAMES else r"\p{Lu}{4}\P{Ll}* \P{Ll}*\p{Lu}{4}"
        custom, odd = "with a capital first", rf"[a-z]\p{{Ll}}{{2}}\P{{Lu}}*|\P{{Ll}}*{shouted}\P{{Ll}}*"
    else:
        return
    cells = column.total(lambda values: values.where(matches(values.trimmed, odd)).rows)
    if not 0 < cells <= _MOST_AGAINST_CUSTOM * column.filled:
        return

    def strays(values: Counted) -> Counted:
        return values.where(matches(values.trimmed, odd) & ~column.is_established(values.counts))

    def recased(values: Counted) -> pa.RecordBatch:
        recase = pc.utf8_upper if upper > most else pc.utf8_lower if lower > most else pc.utf8_title
        return suspect((found := strays(values)).text, recase(found.trimmed))

    if upper > most and np.count_nonzero(matches(column.sample, r".{1,3}")) > most:
        reason = Reason("rare_format", "Written out, though nearly all other values are short codes.", "written_out")
        yield Suspects(reason, lambda values: suspect(strays(values.where(matches(values.trimmed, r".{4,}"))).text))
    yield Suspects(Reason("case", f"Nearly all other values are written {custom}.", "custom"), recased)
