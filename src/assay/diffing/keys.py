"""Chooses the columns by which the rows of two tables go together."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from assay.diffing.model import KeySource
from assay.diffing.paired_columns import PairedColumns
from assay.engine import Engine, Table, count_duplicate_rows
from assay.sources import Loaded, ReadContext
from assay.sources.model import ReadLog

ROWS_TO_SEARCH = 20_000
_MOST_TRIED = 3
_MOST_REPEATS = 0.05
"""A key that the first rows suggest must tell apart all but this share of the table's rows."""


class ChosenKey(NamedTuple):
    names: list[str]
    """Its columns, as the left names them. Without any, whole rows are compared."""
    source: KeySource | None


def choose_key(
    given: Sequence[str],
    columns: PairedColumns,
    logs: Sequence[ReadLog],
    rows: Callable[[], Sequence[Loaded]],
    context: ReadContext,
) -> ChosenKey:
    """Takes the user's key if the tables have it, else one that they declare, and else searches their `rows`."""
    named = [columns.on_the_left(name) for name in given]
    if named and all(named):
        return ChosenKey(list(dict.fromkeys(filter(None, named))), "given")
    if declared := _declared(logs, columns):
        return ChosenKey(declared, "declared")
    found = _found(list(zip(rows(), columns.by_own_name, strict=True)), context)
    return ChosenKey(found, "found" if found else None)


def _declared(logs: Sequence[ReadLog], columns: PairedColumns) -> list[str]:
    """Prefers a key that both sides declare, since an id that only one side has as its key may be newly dealt."""
    left, right = (
        [[own[name] for name in key] for key in log.declared().keys if own.keys() >= set(key)]
        for log, own in zip(logs, columns.by_own_name, strict=True)
    )
    shared = [key for key in left if set(key) in map(set, right)]
    return next(iter([*shared, *left, *right]), [])


def _found(sides: Sequence[tuple[Loaded, dict[str, str]]], context: ReadContext) -> list[str]:
    """Searches the first rows of each side, and all rows only if what those suggest does not hold for the others."""
    misled = []
    for side, own in sides:
        if keys := _likeliest(side, own, context, ROWS_TO_SEARCH):
            if key := keys[0] if side.table.rows <= ROWS_TO_SEARCH else _best(side.table, keys, context.engine):
                return [own[name] for name in key]
            misled.append((side, own))
    for side, own in misled:
        if keys := _likeliest(side, own, context, side.table.rows):
            return [own[name] for name in keys[0]]
    return []


def _likeliest(side: Loaded, names: Iterable[str], context: ReadContext, rows: int) -> list[list[str]]:
    from assay.relations.columns import UNLIKELY
    from assay.relations.run import search_table

    table = side.table.select(list(names)).head(rows)
    if rows < side.table.rows:
        table = context.engine.store(table.schema, table.batches())
    keys = search_table(replace(side, table=table, log=replace(side.log, notes=[])), context).keys if table.rows else []
    plausible = [key for key in keys if all(column.oddness < UNLIKELY for column in key.columns)]
    return [[column.label for column in key.columns] for key in plausible[:_MOST_TRIED]]


def _best(table: Table, keys: Sequence[list[str]], engine: Engine) -> list[str]:
    """Gives the first key that never repeats, else the first that seldom does, else none."""
    near: list[str] = []
    for key in keys:
        if not (repeats := count_duplicate_rows(engine, table.select(key), key)):
            return key
        if not near and repeats <= _MOST_REPEATS * table.rows:
            near = key
    return near
