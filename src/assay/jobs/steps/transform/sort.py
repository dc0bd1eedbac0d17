import pyarrow as pa

from assay.documents import MistakeError
from assay.engine import Table
from assay.jobs.notation import settled_typing
from assay.jobs.relational import carried, numbered, restored, staged
from assay.jobs.step import MAIN, Names, Outlets, Step
from assay.jobs.typed import nanoseconds
from assay.jobs.wiring import Wiring
from assay.values.conversion import typed
from assay.values.types import Typing


class SortStep(Step):
    """Sorts rows by their values as the profile reads them, and text by code point. Ties keep their order. Cells that
    are missing, or do not fit their column's type, come last."""

    by: Names
    """The columns, the most important first."""
    descending: Names | None = None
    """The columns of `by` to sort in descending order."""

    def build(self, wiring: Wiring) -> Outlets:
        rows = wiring.input
        keys, falling = rows.columns(self.by), rows.columns(self.descending or [])
        if not set(falling) <= set(keys):
            raise MistakeError("Each column in 'descending' must be in 'by' too.", "descending")
        rows.to_count += keys

        def sort(columns: list[str]) -> Table:
            """Returns these columns in sorted order, and then each row's former number."""
            typings = [(key, settled_typing(rows, key)) for key in keys]
            table = staged(
                rows,
                c=carried(columns),
                k=lambda batch: [part for key, how in typings for part in _sort_keys(batch[key], how)],
            )
            owners = [key for key, how in typings for _ in _sort_keys(rows.no_rows()[key], how)]
            order = numbered("k", len(owners))
            descending = [name for name, key in zip(order, owners, strict=True) if key in falling]
            return rows.engine.sort(table, [*order, "row"], descending).select([*numbered("c", len(columns)), "row"])

        flow = rows.then(rows.schema, wiring.blamed(lambda: restored(sort(rows.names), rows.schema)))
        flow.input_rows = lambda: sort([])
        flow.is_whole_table = rows.is_whole_table
        return {MAIN: flow}


def _sort_keys(cells: pa.Array, typing: Typing) -> list[pa.Array]:
    """Returns the typed values, and then any nanoseconds that their type cannot hold."""
    if typing.nanoseconds != "cut":
        return [typed(cells, typing)]
    return [typed(cells, typing), nanoseconds(cells)]
