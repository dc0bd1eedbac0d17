"""Compares rows that no key tells apart. Each is equal to a row of the other side in every column, or has no match."""

from collections.abc import Sequence

from assay.diffing.cells import are_close
from assay.diffing.columns import ColumnPair
from assay.diffing.rows import Unmatched, in_order, match_whole, side_by_side
from assay.engine import Engine, Table


def unmatched_rows(
    engine: Engine,
    columns: Sequence[ColumnPair],
    tolerance: float,
    among: Unmatched | None = None,
    key: Sequence[str] = (),
) -> Unmatched:
    """Compares all rows of both sides, or only some: first by spelling, which is quick, and then the rest by value."""
    if among and not among.has_both_sides:
        return among
    rest = _matched(engine, _side_by_side(engine, [column.as_spelt() for column in columns], among), among)
    if any(each.differs_in_notation for each in columns if rest.has_both_sides or each.may_differ_in_notation):
        rest = among or _all_rows(columns[0])  # Rows that are spelt alike may then differ too.
    if rest.has_both_sides:
        rest = _matched(engine, _side_by_side(engine, [column.by_value(engine) for column in columns], rest), rest)
    return _beyond_tolerance(engine, columns, key, rest, tolerance) if tolerance and rest.has_both_sides else rest


def _all_rows(column: ColumnPair) -> Unmatched:
    return Unmatched(*(side.cells.select([]).numbered() for side in column.sides))


def _side_by_side(engine: Engine, columns: Sequence[Sequence[Table]], among: Unmatched | None) -> list[Table]:
    sides = side_by_side(engine, columns)
    return list(map(engine.rows_at, sides, among)) if among else sides


def _matched(engine: Engine, sides: Sequence[Table], among: Unmatched | None) -> Unmatched:
    rest = match_whole(engine, *sides)
    return Unmatched(*map(engine.rows_at, among, rest)) if among else rest


def _beyond_tolerance(
    engine: Engine, columns: Sequence[ColumnPair], key: Sequence[str], rest: Unmatched, tolerance: float
) -> Unmatched:
    """Among rows that agree in all but their numbers, each is held against the one of the same rank."""
    numbers = [
        f"c{at}" for at, column in enumerate(columns) if column.meanings[0].kind == "number" and column.name not in key
    ]
    if not numbers:
        return rest
    others = [name for at in range(len(columns)) if (name := f"c{at}") not in numbers]
    sides = _side_by_side(engine, [column.as_values(engine) for column in columns], rest)
    left, right = (engine.beside(pair) for pair in zip(sides, rest, strict=True))
    order = ", ".join(f"try_cast({name} AS DOUBLE), {name}" for name in numbers)
    ranked = f"SELECT *, row_number() OVER (PARTITION BY {', '.join(others) or 'true'} ORDER BY {order}) AS rank"
    same = " AND ".join(f"l.{name} IS NOT DISTINCT FROM r.{name}" for name in [*others, "rank"])
    close = " AND ".join(
        f"(l.{name} IS NOT DISTINCT FROM r.{name} OR {are_close(f'l.{name}', f'r.{name}', tolerance)})"
        for name in numbers
    )
    sql = f"""SELECT l.row AS own, r.row AS other FROM ({ranked} FROM l) l FULL JOIN ({ranked} FROM r) r ON {same}
        WHERE l.row IS NULL OR r.row IS NULL OR NOT ({close})"""
    apart = engine.query(sql, dict.fromkeys(["l", "r"], others) if others else {}, l=left, r=right)
    kept = (
        engine.query(f"SELECT {side} AS row FROM t WHERE {side} NOT NULL", {"t": []}, t=apart)
        for side in ("own", "other")
    )
    return Unmatched(*(in_order(engine, [rows]) for rows in kept))
