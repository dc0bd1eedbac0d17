"""Exact counts of the rows that break a near-key or a link, and a few of their values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from assay.profiling.column import study_column
from assay.profiling.counted import CountedColumn
from assay.profiling.model import ProfileOptions
from assay.profiling.table import hints_for
from assay.relations.columns import Column, Compared
from assay.relations.model import ROWS_LISTED, NearKey, Offenders
from assay.sources import ReadContext
from assay.values.counted import as_text

_EXAMPLES = 5


@dataclass(frozen=True)
class Auditor:
    context: ReadContext
    values: bool
    show_sensitive: bool
    _masks: dict[Column, Callable[[str], str]] = field(default_factory=dict)

    def near_key(self, columns: Sequence[Column]) -> NearKey:
        table = Compared(columns)
        keys = ", ".join(table.keys)
        repeats = f"SELECT {keys}, true AS repeats FROM again GROUP BY ALL HAVING count(*) > 1"
        repeated, repeated_rows, missing, missing_rows = self._answer(
            f"""SELECT {_tally("repeats")}, {_tally(f"NOT ({_filled(table)})")}
            FROM t LEFT JOIN ({repeats}) USING ({keys})""",
            t=table,
            again=table,
        )
        return NearKey(
            [column.label for column in columns],
            self._offenders(columns, repeated, repeated_rows),
            Offenders(missing, missing_rows or [], []),
        )

    def orphans(self, columns: Sequence[Column], key: Sequence[Column]) -> tuple[int, Offenders]:
        """The number of rows that have a value in each column, and those among them that have no parent."""
        child, parent = Compared(columns, beside=key), Compared(key, beside=columns)
        keys = ", ".join(child.keys)
        checked, count, rows = self._answer(
            f"""SELECT count(*), {_tally("found IS NULL")}
            FROM child LEFT JOIN (SELECT DISTINCT {keys}, true AS found FROM parent) USING ({keys})
            WHERE {_filled(child)}""",
            child=child,
            parent=parent,
        )
        return checked, self._offenders(columns, count, rows, key)

    def _answer(self, sql: str, **tables: Compared) -> list[Any]:
        return [column[0].as_py() for column in self.context.engine.query(sql, **tables).to_arrow().columns]

    def _offenders(
        self, columns: Sequence[Column], count: int, rows: list[int] | None, key: Sequence[Column] = ()
    ) -> Offenders:
        if not rows or not self.values:
            return Offenders(count, rows or [], [])
        batches = columns[0].loaded.table.select([column.label for column in columns]).take(np.array(rows) - 1)
        cells = (row for batch in batches for row in zip(*(as_text(each).to_pylist() for each in batch), strict=True))
        examples = [
            list(map(self._shown, row, columns, key or columns)) for row in list(dict.fromkeys(cells))[:_EXAMPLES]
        ]
        return Offenders(count, rows, examples)

    def _shown(self, text: str, column: Column, parent: Column) -> str:
        """A column may hold too few values to tell that they are sensitive, where its parent holds enough."""
        if self.show_sensitive:
            return text
        masked = self._mask(column)(text)
        return self._mask(parent)(text) if masked == text else masked

    def _mask(self, column: Column) -> Callable[[str], str]:
        if column not in self._masks:
            counted = CountedColumn(self.context.engine, column.loaded.table, column.label)
            self._masks[column] = study_column(counted, hints_for(column.loaded, self.context), ProfileOptions()).mask
        return self._masks[column]


def _tally(condition: str) -> str:
    return f"count(*) FILTER ({condition}), min(row, {ROWS_LISTED}) FILTER ({condition})"


def _filled(table: Compared) -> str:
    return " AND ".join(f"{key} IS NOT NULL" for key in table.keys)
