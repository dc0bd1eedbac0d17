from typing import Literal

import pyarrow as pa

from assay.engine import Table
from assay.jobs.lineage import Lineage
from assay.jobs.relational import WithJoinKey, carried, in_order, numbered, restored, staged
from assay.jobs.step import MAIN, Outlets, with_columns
from assay.jobs.wiring import Wiring
from assay.values.counted import as_text


class JoinStep(WithJoinKey):
    """Gives a row for each pair of matching rows, in this step's order and then the other's."""

    kind: Literal["inner", "left", "full"] = "left"
    """`left` also keeps this step's unmatched rows. `full` adds the other's too, at the end, with their key."""

    def build(self, wiring: Wiring) -> Outlets:
        pair = self.pairing(wiring)
        rows, other = pair.rows, pair.other
        # In a full join, the key of an unmatched row comes from either side. If their types differ, it becomes text.
        shared = dict(zip(pair.keys, pair.other_keys, strict=True)) if self.kind == "full" else {}
        mixed = [key for key, its in shared.items() if rows.type_of(key) != other.type_of(its)]

        def own_cells(batch: pa.RecordBatch) -> pa.RecordBatch:
            return with_columns(batch, {key: as_text(batch[key]) for key in mixed})

        def other_keys(batch: pa.RecordBatch) -> pa.RecordBatch:
            return pa.record_batch(
                {key: as_text(batch[its]) if key in mixed else batch[its] for key, its in shared.items()}
            )

        own = own_cells(rows.no_rows()).schema
        schema = pa.schema([*own, *map(pa.field, pair.added_names(), pair.added_types())])
        selected = [
            f"coalesce(l.c{at}, r.s{list(shared).index(name)})" if name in shared else f"l.c{at}"
            for at, name in enumerate(rows.names)
        ]

        def produce() -> Table:
            left = staged(rows, k=pair.comparable(pair.keys), c=lambda batch: carried(own.names)(own_cells(batch)))
            right = staged(
                other,
                k=pair.comparable(pair.other_keys),
                c=carried(pair.added),
                s=lambda batch: carried(list(shared))(other_keys(batch)),
            )
            columns = selected + numbered("r.c", len(pair.added))
            rest = f"FROM l {self.kind} JOIN r ON {pair.condition}"
            split = pair.split(right, is_full=self.kind == "full")
            return restored(in_order(rows.engine, columns, rest, ["l.row", "r.row"], split, l=left, r=right), schema)

        joined = rows.then(schema, wiring.blamed(produce), other)
        joined.lineage |= {
            name: other.lineage[its].leaving(its) for its, name in zip(pair.added, pair.added_names(), strict=True)
        }
        for key, its in shared.items():
            joined.lineage[key] = Lineage.merged([rows.lineage[key], other.lineage[its].leaving(its)])
        return {MAIN: joined}
