"""The masks of a diff. A column has one for both sides, since a damaged cell may give away what its partner hides."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from assay.diffing.columns import ColumnPair
from assay.engine import Engine, Table
from assay.profiling.secret_settings import holds_secret_settings
from assay.quality.shown_values import ROWS_FOR_MASKS
from assay.values.conversion import filled_text
from assay.values.masking import Mask

_CHARACTERS_FOR_MASKS = 500


def mask_of(engine: Engine, column: ColumnPair, first_rows: list[pa.Array], changed: Table | None) -> Mask:
    """`first_rows` has some cells of each side, and `changed` the column's changed cells."""
    if any(holds_secret_settings(engine, side.loaded.table, side.name) for side in column.sides):
        return Mask.WHOLE
    masks = []
    for side, first, own in zip(column.sides, first_rows, "lr", strict=True):
        samples = [filled if len(filled := _filled(first)) else next(_first_filled(side.cells), filled)]
        if changed:
            samples.append(_filled(changed.head(ROWS_FOR_MASKS).to_arrow()[own].combine_chunks()))
        masks += [Mask.of_cells(side.name, sample) for sample in samples]
    return max(masks)


def masked_pair(mask: Mask, left: pa.Array, right: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Hides all of a cell in which the mask finds nothing, if it does in the other: a cut URL is still a password."""
    shown = mask.cells(left), mask.cells(right)
    has_secret = [pc.not_equal(*pair).fill_null(False) for pair in zip(shown, (left, right), strict=True)]
    own, other = (
        pc.if_else(pc.and_not(has_secret[1 - at], has_secret[at]), Mask.WHOLE.cells(shown[at]), shown[at])
        for at in (0, 1)
    )
    return own, other


def _filled(cells: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(filled_text(cells).drop_null(), 0, _CHARACTERS_FOR_MASKS)


def _first_filled(column: Table) -> Iterator[pa.Array]:
    return filter(len, (_filled(batch[0])[:ROWS_FOR_MASKS] for batch in column.stream()))
