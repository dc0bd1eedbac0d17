"""Which suggestions `fix` applies. A detector calls one safe, and these checks may still overrule it."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.quality.findings.selections import CellSelection, are_selected
from assay.values.buffers import Bools, as_numpy, from_numpy
from assay.values.credentials import holding_secrets
from assay.values.real_words import are_only_slips

_MEANT_TO_CHANGE_WORDS = pa.array(["garbled", "unit"])


def safe_cells(
    engine: Engine, cells: Table, encoding: str | None = None, accepted: Sequence[CellSelection] = ()
) -> Table:
    """Picks the flagged cells that may be changed. With an `encoding`, the new text must be one that it can hold.

    An accepted suggestion needs no detector's word, and may change one real word into another.
    """

    def proposed(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        is_accepted = are_selected(accepted, batch) & as_numpy(batch["suggestion"].is_valid())
        batch = batch.filter(from_numpy(as_numpy(batch["safe"]) | is_accepted))
        is_allowed = ~holding_secrets(batch["value"]) & _can_be_encoded(batch["suggestion"], encoding)
        return batch.filter(from_numpy(is_allowed))

    def respellings(batch: pa.RecordBatch) -> set[tuple[str, str]]:
        return _respellings(batch.filter(from_numpy(~are_selected(accepted, batch))))

    cells = engine.transform(cells, cells.schema, proposed)
    if not (pairs := sorted(_united(engine.gather(cells, respellings, _united)))):
        return cells
    others = pa.array(
        [old for (old, _), is_slip in zip(pairs, are_only_slips(pairs), strict=True) if not is_slip], "str"
    )

    def without_other_words(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        is_other_word = as_numpy(pc.is_in(batch["value"], others)) & _changes_a_word(batch)
        return batch.filter(from_numpy(~is_other_word | are_selected(accepted, batch)))

    return engine.transform(cells, cells.schema, without_other_words) if len(others) else cells


def storable_cells(engine: Engine, cells: Table, schema: pa.Schema) -> Table:
    """Drops the suggestions that their column's type cannot hold, such as 12.5 in a column of integers."""

    def storable(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        is_kept = np.ones(len(batch), bool)
        for name in batch["column"].unique().to_pylist():
            is_own = pc.and_(pc.equal(batch["column"], name), pc.not_equal(batch["suggestion"], ""))
            texts, stored = batch["suggestion"].filter(is_own).unique(), schema.field(name).type
            if not _can_be_cast(texts, stored):
                lost = pa.array([text for text in texts.to_pylist() if not _can_be_cast(pa.array([text]), stored)])
                is_kept &= ~as_numpy(pc.and_(is_own, pc.is_in(batch["suggestion"], lost.cast(pa.string()))))
        return batch.filter(from_numpy(is_kept))

    return engine.transform(cells, cells.schema, storable)


def _can_be_cast(text: pa.Array, stored: pa.DataType) -> bool:
    try:
        text.cast(stored)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return False
    return True


def _can_be_encoded(text: pa.Array, encoding: str | None) -> Bools:
    if encoding is None or encoding.startswith("utf"):
        return np.ones(len(text), bool)
    beyond_ascii = text.filter(pc.invert(pc.string_is_ascii(text))).unique().to_pylist()
    lost = [each for each in beyond_ascii if each.encode(encoding, "ignore").decode(encoding) != each]
    return ~as_numpy(pc.is_in(text, pa.array(lost, pa.string())))


def _changes_a_word(cells: pa.RecordBatch) -> Bools:
    """Tells whether more than capitals and spacing change, in a cell that is to hold words."""
    old, new = (
        pc.binary_join(pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pc.utf8_lower(cells[side]))), " ")
        for side in ("value", "suggestion")
    )
    is_reworded = pc.and_(pc.not_equal(old, new), pc.match_substring_regex(new, r"\pL"))
    return as_numpy(pc.and_not(is_reworded, pc.is_in(cells["kind"], _MEANT_TO_CHANGE_WORDS)))


def _respellings(cells: pa.RecordBatch) -> set[tuple[str, str]]:
    pairs = pa.table(cells.filter(from_numpy(_changes_a_word(cells)))).group_by(["value", "suggestion"]).aggregate([])
    return set(zip(pairs["value"].to_pylist(), pairs["suggestion"].to_pylist(), strict=True))


def _united(parts: Iterable[set[tuple[str, str]]]) -> set[tuple[str, str]]:
    return set[tuple[str, str]]().union(*parts)
