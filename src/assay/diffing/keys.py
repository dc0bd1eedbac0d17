"""Chooses the columns by which the rows of two tables go together."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from assay.diffing.model import KeySource
from assay.diffing.paired_columns import PairedColumns
from assay.engine import count_duplicate_rows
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


class Searched(NamedTuple):
    """A table in which to seek a key."""

    loaded: Loaded
    """Its rows, or at least the first `ROWS_TO_SEARCH`."""
    rows: int
    repeats: Callable[[list[str]], int]
    """Counts, in the whole table, the rows that repeat an earlier one in these columns."""

    @classmethod
    def whole(cls, loaded: Loaded, context: ReadContext) -> "Searched":
        table = loaded.table
        return cls(loaded, table.rows, lambda key: count_duplicate_rows(context.engine, table.select(key), key))


def choose_key(
    given: Sequence[str],
    columns: PairedColumns,
    logs: Sequence[ReadLog],
    tables: Iterable[Searched],
    context: ReadContext,
) -> ChosenKey | None:
    """Takes the user's key if the tables have it, else one that they declare, and else searches them.

    It gives None if the search needs more rows than are loaded.
    """
    named = [columns.on_the_left(name) for name in given]
    if named and all(named):
        return ChosenKey(list(dict.fromkeys(filter(None, named))), "given")
    if declared := _declared(logs, columns):
        return ChosenKey(declared, "declared")
    found = _found(zip(tables, columns.by_own_name, strict=True), context)
    return None if found is None else ChosenKey(found, "found" if found else None)


def _declared(logs: Sequence[ReadLog], columns: PairedColumns) -> list[str]:
    """Prefers a key that both sides declare, since a migration may have given the rows new ids."""
    left, right = (
        [[own[name] for name in key] for key in log.declared().keys if own.keys() >= set(key)]
        for log, own in zip(logs, columns.by_own_name, strict=True)
    )
    shared = [key for key in left if set(key) in map(set, right)]
    return next(iter([*shared, *left, *right]), [])


def _found(sides: Iterable[tuple[Searched, dict[str, str]]], context: ReadContext) -> list[str] | None:
    """Searches the first rows of each side, and all rows only if what those suggest does not hold for the others."""
    misled = []
    for side, own in sides:
        keys = _likeliest(side.loaded, own, context, ROWS_TO_SEARCH)
        if key := _best(side, keys):
            return [own[name] for name in key]
        if keys:
            misled.append((side, own))
    for side, own in misled:
        if side.loaded.table.rows < side.rows:
            return None
        if keys := _likeliest(side.loaded, own, context, side.rows):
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


def _best(table: Searched, keys: Sequence[list[str]]) -> list[str]:
    """Gives the first key that never repeats, else the first that seldom does, else none."""
    if keys and table.rows <= ROWS_TO_SEARCH:  # The search has seen every row.
        return keys[0]
    near: list[str] = []
    for key in keys:
        if not (repeats := table.repeats(key)):
            return key
        if not near and repeats <= _MOST_REPEATS * table.rows:
            near = key
    return near
