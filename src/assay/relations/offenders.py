"""Exact counts of the rows that break a near-key or a link, and a few of their values."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, join_split
from assay.profiling.model import ProfileOptions
from assay.profiling.table import study_columns
from assay.progress import silent
from assay.relations.columns import KeyColumn, compared
from assay.relations.model import ROWS_LISTED, ForeignKey, NearKey, Offenders
from assay.sources import Loaded, ReadContext
from assay.values.counted import as_text
from assay.values.masking import Mask

_EXAMPLES = 5
_LENIENT_DATABASES = ("mysql", "mssql")
"""Their usual collations let `oslo` refer to `Oslo`, so such a row does not break a declared link."""


@dataclass(frozen=True)
class Auditor:
    """Counts on all rows what the search has only estimated, and masks the values that it quotes."""

    context: ReadContext
    values: bool
    show_sensitive: bool
    _masks: dict[tuple[str, str], Mask] = field(default_factory=dict)

    def near_key(self, columns: Sequence[KeyColumn], *, is_declared: bool = False) -> NearKey:
        table = _as_stored(columns) if is_declared else compared(columns)
        keys = ", ".join(table.names)
        repeats = f"SELECT {keys}, true AS repeats FROM again GROUP BY ALL HAVING count(*) > 1"
        sql = f"""SELECT {_tally("repeats")}, {_tally(f"NOT ({_filled(table)})")}
            FROM t LEFT JOIN ({repeats}) USING ({keys})"""
        parts = self.context.engine.gather_parts(
            lambda local, t: _answer(local, sql, t=t, again=t), {"t": table.names}, t=table.numbered()
        )
        repeated, missing = map(_together, zip(*parts, strict=True))
        repeated, missing = self._with_examples(repeated, columns, columns), self._with_keys(missing, columns[0].loaded)
        return NearKey([column.label for column in columns], repeated, missing)

    def orphans(
        self, columns: Sequence[KeyColumn], key: Sequence[KeyColumn], *, is_declared: bool = False
    ) -> tuple[int, Offenders]:
        """Gives the number of rows that have a value in each column, and those among them that have no parent."""
        child, parent = _as_stored(columns), _as_stored(key)
        if not is_declared or child.schema.types != parent.schema.types:
            child, parent = compared(columns, beside=key), compared(key, beside=columns)
        if is_declared and columns[0].loaded.log.reading.format in _LENIENT_DATABASES:
            child, parent = child.derive(child.schema, _folded), parent.derive(parent.schema, _folded)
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

    def link(
        self, columns: Sequence[KeyColumn], key: Sequence[KeyColumn], counted: tuple[int, Offenders]
    ) -> ForeignKey:
        """Describes a link, given what `orphans` has counted. The caller adds the evidence."""
        checked, orphans = counted
        return ForeignKey(
            table=columns[0].table,
            columns=[column.label for column in columns],
            references=key[0].table,
            to=[column.label for column in key],
            coverage=(checked - orphans.count) / checked if checked else 1,
            checked=checked,
            orphans=self._with_examples(orphans, columns, key),
            evidence=[],
        )

    def _with_examples(self, found: Offenders, columns: Sequence[KeyColumn], key: Sequence[KeyColumn]) -> Offenders:
        """A column may hold too few values to tell that they are sensitive, where its parent holds enough."""
        if not found.rows or not self.values:
            return found
        loaded = columns[0].loaded
        masks = [max(self._mask(each.loaded, each.label) for each in pair) for pair in zip(columns, key, strict=True)]
        rows = list(dict.fromkeys(_cells(loaded, [column.label for column in columns], found)))[:_EXAMPLES]
        examples = [[mask(text) for mask, text in zip(masks, row, strict=True)] for row in rows]
        return self._with_keys(replace(found, examples=examples), loaded)

    def _with_keys(self, found: Offenders, loaded: Loaded) -> Offenders:
        key = next((key for key in loaded.log.declared().keys if set(key).issubset(loaded.table.names)), None)
        if not key or not found.rows or not self.values:
            return found
        keys = [
            {name: text and self._mask(loaded, name)(text) for name, text in zip(key, row, strict=True)}
            for row in _cells(loaded, key, found)
        ]
        return replace(found, keys=keys)

    def _mask(self, loaded: Loaded, column: str) -> Mask:
        if self.show_sensitive:
            return Mask.NOTHING
        if (loaded.name, column) not in self._masks:
            (study,) = study_columns(loaded, replace(self.context, progress=silent), ProfileOptions(), [column])
            self._masks[loaded.name, column] = study.mask
        return self._masks[loaded.name, column]


def _as_stored(columns: Sequence[KeyColumn]) -> Table:
    """Gives the cells that a database's constraint sees: to it, `NA` is a value, and the texts `1` and `1.0` differ."""
    table = columns[0].loaded.table.select([column.label for column in columns])
    return table.rename([f"c{at}" for at in range(len(columns))])


def _folded(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
    """Takes letter case, accents and trailing spaces out of text."""

    def folded(text: pa.Array) -> pa.Array:
        plain = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKD"), r"\p{Mn}| +$", "")
        return pc.utf8_lower(plain)

    return pa.record_batch([folded(each) if pa.types.is_string(each.type) else each for each in batch], batch.schema)


def _cells(loaded: Loaded, columns: Sequence[str], found: Offenders) -> list[tuple[Any, ...]]:
    batches = loaded.table.select(columns).take(np.array(found.rows) - 1)
    return [row for batch in batches for row in zip(*(as_text(each).to_pylist() for each in batch), strict=True)]


def _answer(engine: Engine, sql: str, **tables: Table) -> list[Any]:
    return [column[0].as_py() for column in engine.query(sql, **tables).to_arrow().columns]


def _tally(condition: str) -> str:
    return f"{{'count': count(*) FILTER ({condition}), 'rows': min(row, {ROWS_LISTED}) FILTER ({condition})}}"


def _together(tallies: Sequence[dict[str, Any]]) -> Offenders:
    rows = sorted(row for each in tallies for row in each["rows"] or ())
    return Offenders(sum(each["count"] for each in tallies), rows[:ROWS_LISTED], [])


def _filled(table: Table) -> str:
    return " AND ".join(f"{key} IS NOT NULL" for key in table.names)
