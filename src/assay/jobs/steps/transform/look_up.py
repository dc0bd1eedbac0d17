import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import MistakeError
from assay.engine import Table
from assay.errors import AssayError
from assay.jobs.flow import HIDDEN, Flow
from assay.jobs.lineage import Lineage
from assay.jobs.relational import WithJoinKey, beside, carried, numbered, select, staged
from assay.jobs.step import MAIN, ColumnMaker, Names, Outlets, Reasons, Rejecting
from assay.jobs.wiring import Wiring

_FOUND = f"{HIDDEN}found"
"""The working column that tells whether a row has a match. It is also the prefix of the fetched columns."""


class LookUpStep(WithJoinKey, Rejecting):
    """Adds the cells of the one matching row of another step. A key that is repeated there stops the job."""

    into: Names | None = None
    """A name for each added column. One that has an old column's name replaces it."""

    def build(self, wiring: Wiring) -> Outlets:
        pair = self.pairing(wiring)
        if self.into and len(self.into) != len(pair.added):
            raise MistakeError(f"'into' needs one name for each of the {len(pair.added)} added columns.", "into")
        names = [_FOUND + name for name in self.into or pair.added_names()]
        fetched = pa.schema([(_FOUND, pa.bool_()), *zip(names, pair.added_types(), strict=True)])
        keys = numbered("k", len(pair.keys))
        engine = pair.rows.engine

        def fetch() -> Table:
            right = staged(pair.other, k=pair.comparable(pair.other_keys), c=carried(pair.added))
            is_filled = " AND ".join(f"{key} IS NOT NULL" for key in keys)
            repeats = f"""SELECT min(row) AS first, max(row) AS last FROM r WHERE {is_filled}
                GROUP BY {", ".join(keys)} HAVING count(*) > 1 ORDER BY first LIMIT 1"""
            found = engine.query(repeats, {"r": keys}, r=right).to_arrow().sort_by("first").to_pylist()
            if found:
                raise AssayError(
                    f"Rows {found[0]['first']} and {found[0]['last']} of {self.with_!r} have the same "
                    f"{', '.join(map(repr, pair.other_keys))}. "
                    "Put a deduplicate step before the look-up, or use join to get every match."
                )
            sql = f"""{select(["r.row IS NOT NULL", *numbered("r.c", len(names))])}, l.row
                FROM l LEFT JOIN r ON {pair.condition} ORDER BY l.row"""
            return engine.query(sql, pair.split(right), l=staged(pair.rows, k=pair.comparable(pair.keys)), r=right)

        widened = beside(pair.rows, fetched, wiring.blamed(fetch), pair.other)
        widened.lineage |= pair.other.renamed(pair.added, names)
        outlets = {name: flow.drop(fetched.names) for name, flow in super().build(wiring.with_input(widened)).items()}
        if self.when is None:  # A column that is wholly replaced is written as the other step stored it.
            for name in names:
                outlets[MAIN].lineage[outlets[MAIN].column(name.removeprefix(_FOUND))] = widened.lineage[name]
        return outlets

    def advice(self) -> str:
        return "" if self.into else "To keep them, with empty cells in the added columns, set `otherwise: empty`."

    def lineage(self, target: str, asked: list[str], rows: Flow) -> Lineage:
        return rows.lineage[_FOUND + target]

    def kernel(self, rows: Flow, wiring: Wiring) -> ColumnMaker:
        fetched = [name for name in rows.names if name.startswith(_FOUND) and name != _FOUND]
        return lambda batch: {name.removeprefix(_FOUND): batch[name] for name in fetched}

    def reasons(self, rows: Flow) -> Reasons:
        reason = f"No row of {self.with_!r} matches {', '.join(map(repr, self.by))}."
        return lambda before, _: pc.if_else(before[_FOUND], None, reason)
