"""Exact counts of the rows that break a near-key or a link, and a few of their values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from assay.engine import Engine, Table, join_split
from assay.profiling.model import ProfileOptions
from assay.profiling.table import study_columns
from assay.progress import silent
from assay.relations.columns import KeyColumn, compared
from assay.relations.model import ROWS_LISTED, NearKey, Offenders
from assay.sources import ReadContext
from assay.values.counted import as_text
from assay.values.masking import Mask

_EXAMPLES = 5


@dataclass(frozen=True)
class Auditor:
    """Counts on all rows what the search has only estimated, and masks the values that it quotes."""

    context: ReadContext
    values: bool
    show_sensitive: bool
    _masks: dict[KeyColumn, Mask] = field(default_factory=dict)

    def near_key(self, columns: Sequence[KeyColumn]) -> NearKey:
        table = compared(columns)
        keys = ", ".join(table.names)
        repeats = f"SELECT {keys}, true AS repeats FROM again GROUP BY ALL HAVING count(*) > 1"
        sql = f"""SELECT {_tally("repeats")}, {_tally(f"NOT ({_filled(table)})")}
            FROM t LEFT JOIN ({repeats}) USING ({keys})"""
        parts = self.context.engine.gather_parts(
            lambda local, t: _answer(local, sql, t=t, again=t), {"t": table.names}, t=table.numbered()
        )
        repeated, missing = map(_together, zip(*parts, strict=True))
        return NearKey([column.label for column in columns], self.with_examples(repeated, columns, columns), missing)

    def orphans(self, columns: Sequence[KeyColumn], key: Sequence[KeyColumn]) -> tuple[int, Offenders]:
        """Gives the number of rows that have a value in each column, and those among them that have no parent."""
        child, parent = compared(columns, beside=key), compared(key, beside=columns)
        keys = ", ".join(child.names)
        sql = f"""SELECT count(*), {_tally("found IS NULL")}
            FROM child LEFT JOIN (SELECT DISTINCT {keys}, true AS found FROM parent) USING ({keys})
            WHERE {_filled(child)}"""
        parts = self.context.engine.gather_parts(
            lambda local, **tables: _answer(local, sql, **tables),
            join_split({"child": child.names, "parent": parent.names}, parent),
            child=child.numbered(),
            parent=parent,
        )
        checked, orphans = zip(*parts, strict=True)
        return sum(checked), _together(orphans)

    def with_examples(self, found: Offenders, columns: Sequence[KeyColumn], key: Sequence[KeyColumn]) -> Offenders:
        if not found.rows or not self.values:
            return found
        batches = columns[0].loaded.table.select([column.label for column in columns]).take(np.array(found.rows) - 1)
        cells = (row for batch in batches for row in zip(*(as_text(each).to_pylist() for each in batch), strict=True))
        examples = [list(map(self._shown, row, columns, key)) for row in list(dict.fromkeys(cells))[:_EXAMPLES]]
        return Offenders(found.count, found.rows, examples)

    def _shown(self, text: str, column: KeyColumn, parent: KeyColumn) -> str:
        """A column may hold too few values to tell that they are sensitive, where its parent holds enough."""
        return text if self.show_sensitive else max(self._mask(column), self._mask(parent))(text)

    def _mask(self, column: KeyColumn) -> Mask:
        if column not in self._masks:
            context = replace(self.context, progress=silent)
            (study,) = study_columns(column.loaded, context, ProfileOptions(), [column.label])
            self._masks[column] = study.mask
        return self._masks[column]


def _answer(engine: Engine, sql: str, **tables: Table) -> list[Any]:
    return [column[0].as_py() for column in engine.query(sql, **tables).to_arrow().columns]


def _tally(condition: str) -> str:
    return f"{{'count': count(*) FILTER ({condition}), 'rows': min(row, {ROWS_LISTED}) FILTER ({condition})}}"


def _together(tallies: Sequence[dict[str, Any]]) -> Offenders:
    rows = sorted(row for each in tallies for row in each["rows"] or ())
    return Offenders(sum(each["count"] for each in tallies), rows[:ROWS_LISTED], [])


def _filled(table: Table) -> str:
    return " AND ".join(f"{key} IS NOT NULL" for key in table.names)
