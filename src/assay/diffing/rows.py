"""Says which row of one table goes with which of another. Ingestion verifies its copies by this too.

Both tables have the same types, and their columns go together by position. A null equals another null. Rows are known
by their numbers, from 1.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.diffing.partners import as_partners
from assay.diffing.sure_partners import sure_partners
from assay.engine import Engine, Table, possible_repeats
from assay.engine.bits import in_bits, viewed
from assay.values.buffers import as_numpy

ROWS = pa.schema([("row", pa.int64())])


class Unmatched(NamedTuple):
    """Rows of each side, in order, in the column `row`. Of several equal rows, the first may stand for the others."""

    left: Table
    right: Table

    @property
    def has_both_sides(self) -> bool:
        return bool(self.left.rows and self.right.rows)


class KeyedRows(NamedTuple):
    partners: Table
    """It has a row for each on the left. `partner` is the row with its key on the right, if no other has that key."""
    alone: Unmatched
    """The rows whose key the other side lacks, and that no other row of their own side has."""
    crowded: Unmatched
    """The rows whose key is repeated on either side."""
    repeated_keys: int
    null_keys: int
    """The rows of both sides that have a null in their key."""


def match_keys(engine: Engine, left: Table, right: Table) -> KeyedRows:
    """Takes the columns of the key."""
    names = _names(left)
    sides, nulls = zip(*engine.overlap(lambda side: _stored(engine, _numbered(side)), (left, right)), strict=True)
    if (sure := sure_partners(engine, sides[0].select(names), sides[1].select(names))) is None:
        joined, repeats = _joined(engine, sides, names)
        partners = engine.sort(joined.select(["own", "partner"]), ["own"]).head(left.rows).select(["partner"])
    else:
        is_free = np.ones(right.rows + 1, bool)
        is_free[sure] = False
        unsure = zip(sides, (sure == 0, is_free[1:]), strict=True)
        rest = [engine.store(side.schema, side.take(np.flatnonzero(marks))) for side, marks in unsure]
        joined, repeats = _joined(engine, rest, names)
        for pairs in (batch.drop_null() for batch in joined.stream(["own", "partner"])):
            sure[as_numpy(pairs["own"]) - 1] = as_numpy(pairs["partner"])
        partners = as_partners(engine, sure)
    lone = engine.transform(joined, joined.schema, lambda batch, _: batch.filter(_lacks_a_side(batch)))

    def unmatched(is_crowded: bool) -> Unmatched:
        return Unmatched(*(rows_where(engine, lone, side, _of_side(side, is_crowded)) for side in ("own", "partner")))

    return KeyedRows(partners, unmatched(False), unmatched(True), repeats, sum(nulls))


def _joined(engine: Engine, sides: Sequence[Table], names: Sequence[str]) -> tuple[Table, int]:
    """Lists each row as `own`, as `partner` or in a pair of both. It also counts the keys that are repeated."""
    repeats = engine.chain(list(engine.overlap(lambda side: repeated_keys(engine, side.select(names)), sides)))
    same = _same(names)
    split = dict.fromkeys(["l", "r"], names)
    sql = f"SELECT l.row AS own, r.row AS partner, false AS is_crowded FROM l FULL JOIN r ON {same}"
    tables = {"l": sides[0], "r": sides[1]}
    if repeats.rows:
        repeats = engine.query("SELECT DISTINCT * FROM t", {"t": names}, t=repeats)
        sql = f"""
            SELECT l.row AS own, r.row AS partner, false AS is_crowded
            FROM (FROM lefts l ANTI JOIN repeats r ON {same}) l
            FULL JOIN (FROM rights l ANTI JOIN repeats r ON {same}) r ON {same}
            UNION ALL SELECT l.row, NULL, true FROM lefts l SEMI JOIN repeats r ON {same}
            UNION ALL SELECT NULL, l.row, true FROM rights l SEMI JOIN repeats r ON {same}"""
        tables = {"lefts": sides[0], "rights": sides[1], "repeats": repeats}
        split = dict.fromkeys(tables, names)
    return engine.query(sql, split, **tables), repeats.rows


def _lacks_a_side(batch: pa.RecordBatch) -> pa.Array:
    return pc.or_(batch["own"].is_null(), batch["partner"].is_null())


def _of_side(side: str, is_crowded: bool) -> Callable[[pa.RecordBatch], pa.Array]:
    return lambda batch: pc.and_(batch[side].is_valid(), pc.equal(batch["is_crowded"], is_crowded))


def repeated_keys(engine: Engine, keys: Table) -> Table:
    """Gives each key that several rows have, once."""
    names = _names(keys)
    tied = possible_repeats(engine, in_bits(keys).rename(names), names)
    sql = f"FROM t GROUP BY {', '.join(names)} HAVING count(*) > 1"
    return viewed(engine.query(sql, {"t": names}, t=tied) if tied.rows else tied, keys.schema)


def match_whole(engine: Engine, left: Table, right: Table) -> Unmatched:
    """Takes equal rows away from both sides, one for one. Of three on the left and one on the right, two stay."""
    names = _names(left)
    sql = f"""
        SELECT surplus > 0 AS is_left, if(surplus > 0, own, other) AS row, unnest(range(abs(surplus))) FROM (
            SELECT count(own) - count(other) AS surplus, min(own) AS own, min(other) AS other FROM (
                SELECT {", ".join(names)}, row AS own, NULL::BIGINT AS other FROM l
                UNION ALL SELECT {", ".join(names)}, NULL, row FROM r)
            GROUP BY {", ".join(names)})
        WHERE surplus <> 0"""
    rest = engine.query(sql, dict.fromkeys(["l", "r"], names), l=_numbered(left), r=_numbered(right))
    return Unmatched(
        rows_where(engine, rest, "row", lambda batch: batch["is_left"]),
        rows_where(engine, rest, "row", lambda batch: pc.invert(batch["is_left"])),
    )


def rows_where(engine: Engine, table: Table, column: str, is_kept: Callable[[pa.RecordBatch], pa.Array]) -> Table:
    """Gives the row numbers in a column, of the rows that a kernel keeps, in order."""
    kept = engine.transform(table, ROWS, lambda batch, _: pa.record_batch([batch[column].filter(is_kept(batch))], ROWS))
    return in_order(engine, [kept])


def in_order(engine: Engine, rows: Sequence[Table]) -> Table:
    """Gives the row numbers of several tables as one, sorted."""
    together = engine.chain(rows)
    return engine.sort(together, ["row"]) if together.rows > 1 else together


def side_by_side(engine: Engine, columns: Sequence[Sequence[Table]]) -> list[Table]:
    """Makes a table of each side, given both sides of each column."""
    sides = zip(*columns, strict=True)
    return [engine.beside([cells.rename([f"c{at}"]) for at, cells in enumerate(side)]) for side in sides]


def _names(table: Table) -> list[str]:
    return [f"c{at}" for at in range(len(table.schema))]


def _numbered(table: Table) -> Table:
    return in_bits(table).rename(_names(table)).numbered()


def _stored(engine: Engine, keys: Table) -> tuple[Table, int]:
    """Also counts the rows that have a null."""
    stored, nulls = engine.tally(keys, keys.schema, lambda batch, _: (batch, len(batch) - len(batch.drop_null())))
    return stored, sum(nulls)


def _same(names: Sequence[str]) -> str:
    return " AND ".join(f"l.{name} IS NOT DISTINCT FROM r.{name}" for name in names)
