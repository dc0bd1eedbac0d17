"""White space around values, and runs of it inside them."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column
from assay.quality.findings.model import Reason, Suspects, suspect
from assay.values.buffers import as_numpy, holds, matches
from assay.values.counted import Counted

_MOST_PADDED = 0.1
"""Beyond this share, padding is the column's custom."""
_ODD_GAP = r"[ \t\xa0]{2,}"


def find(column: Column) -> Iterator[Suspects]:
    has_gaps = column.type == "text" and not column.is_prose and column.class_name != "json"
    if not column.profile.stray_spaces and not has_gaps:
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
        batch = suspect(found.text, tidy, has_twin | is_plain | (column.type != "text"))
        return batch if is_rare else batch.filter(has_twin)

    yield Suspects(Reason("spacing", "Stray spaces stand before, after or inside the value."), untidy)


def _untidy(values: Counted, has_gaps: bool) -> tuple[Counted, pa.Array]:
    """The values that tidying changes, and what it makes of them."""
    is_untidy = as_numpy(pc.not_equal(pc.binary_length(values.text), pc.binary_length(values.trimmed)))
    if has_gaps and holds(values.trimmed, " "):
        is_untidy = is_untidy | as_numpy(pc.match_substring_regex(values.trimmed, _ODD_GAP))
    found = values.where(is_untidy)
    return found, pc.replace_substring_regex(found.trimmed, _ODD_GAP, " ") if has_gaps else found.trimmed
