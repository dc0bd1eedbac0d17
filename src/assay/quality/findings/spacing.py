"""White space around values, and runs of it inside them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import Bools, as_numpy, holds, matches
from assay.values.counted import Counted

_MOST_PADDED = 0.1
"""Beyond this share, padding is the column's custom."""
_ODD_GAP = r"[ \t\xa0]{2,}"


def find(column: Column) -> Iterator[Suspects]:
    has_gaps = column.type == "text" and not column.is_prose and column.class_name != "json"
    if is_padded(column) or not (column.profile.stray_spaces or has_gaps):
        return
    cells = column.total(lambda values: _untidy(values, has_gaps)[0].rows)
    if not cells or 2 * cells > column.filled:
        return
    is_rare = cells <= max(_MOST_PADDED * column.filled, 1) or column.type != "text"
    if column.is_prose and 50 * cells > max(column.filled, 50):
        is_rare = False
    if not is_rare and 5 * column.profile.distinct > column.filled:
        return
    known = column.values.text if column.values is not None else pa.array([], pa.string())

    def untidy(values: Counted) -> pa.RecordBatch:
        found, tidy = _untidy(values, has_gaps)
        has_twin = as_numpy(pc.is_in(tidy, known))
        # Indents and aligned gaps may carry meaning.
        is_plain = as_numpy(pc.equal(tidy, found.trimmed)) & ~matches(found.text, r"(?s)(\s\s|\t).*")
        is_safe = (has_twin | is_plain | (column.type != "text")) & ~_may_be_cut_short(found, column.values)
        batch = suspect(found.text, tidy, is_safe)
        return batch if is_rare else batch.filter(has_twin)

    yield Suspects(Reason("spacing", "Stray spaces stand before, after or inside the value."), untidy)


def is_padded(column: Column) -> bool:
    return 2 * column.profile.stray_spaces > column.filled


def in_padding(known: Counted | None, suspects: pa.RecordBatch, _: int) -> pa.RecordBatch:
    """Writes each suggestion as a padded column stores that value. A new value keeps the spaces of its cell."""
    suggested = suspects["suggestion"]
    bare = pc.utf8_trim_whitespace(suggested)
    spaces = pc.extract_regex(suspects["value"], r"(?s)^(?P<before>\s*).*?(?P<after>\s*)$")
    padded = pc.binary_join_element_wise(spaces.field("before"), bare, spaces.field("after"), "")
    padded = pc.if_else(pc.and_(pc.equal(suggested, bare), pc.not_equal(bare, "")), padded, suggested)
    if known is not None:
        stored = known.commonest(len(known))
        padded = pc.coalesce(stored.text.take(pc.index_in(bare, stored.trimmed)), padded)
    return suspects.set_column(suspects.schema.get_field_index("suggestion"), "suggestion", padded)


def _may_be_cut_short(untidy: Counted, known: Counted | None) -> Bools:
    """Marks `New ` where more cells go on, as `New York` does, than end there. Trimming would hide the loss."""
    is_cut = matches(untidy.text, r"(?s).*\S ").copy()
    if known is None or not is_cut.any():
        return np.zeros(len(untidy), bool)
    known = known.take(as_numpy(pc.sort_indices(known.text)))
    text, cells_before = known.text.to_numpy(zero_copy_only=False), np.append(0, known.counts.cumsum())
    stems = untidy.where(is_cut).trimmed.to_numpy(zero_copy_only=False)
    # In sorted order, the values that end with the stem come first, and then those with a further word.
    start, further, end = (cells_before[np.searchsorted(text, stems + ending)] for ending in ("", " !", "!"))
    is_cut[is_cut] = end - further > further - start
    return is_cut


def _untidy(values: Counted, has_gaps: bool) -> tuple[Counted, pa.Array]:
    """Returns the values that tidying changes, and what it makes of them."""
    is_untidy = as_numpy(pc.not_equal(pc.binary_length(values.text), pc.binary_length(values.trimmed)))
    if has_gaps and holds(values.trimmed, " "):
        is_untidy = is_untidy | as_numpy(pc.match_substring_regex(values.trimmed, _ODD_GAP))
    found = values.where(is_untidy)
    return found, pc.replace_substring_regex(found.trimmed, _ODD_GAP, " ") if has_gaps else found.trimmed
