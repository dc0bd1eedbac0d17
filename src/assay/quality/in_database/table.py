"""The way in: tests a database's table, and fetches what a report shows of it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from assay.quality.in_database import failing_rows
from assay.quality.in_database.evaluation import DatabaseEvaluation
from assay.quality.in_database.failing_rows import Fetched
from assay.quality.in_database.held_table import HeldTable, holding
from assay.quality.in_database.needed_columns import needed_columns
from assay.quality.model import MetricResult, RuleResult
from assay.quality.rules.rule_set import TableRules
from assay.quality.shown_values import ROWS_FOR_MASKS, Showing
from assay.sources import Found, Loaded
from assay.sources.databases.source_table import DatabaseTable


@dataclass(frozen=True)
class TestedTable:
    """All that has left the database. Nothing in it is masked."""

    rows: int
    key: list[str]
    rules: list[RuleResult]
    metrics: list[MetricResult]
    first_failing: dict[int, pa.Table]
    """The first failing rows in key order, by the positions of their rules."""
    all_failing: Fetched | None
    for_masks: Loaded
    """The table's first rows and those that may be shown. It has no rows if nothing will be shown."""


def tested_table(
    name: str,
    source: DatabaseTable,
    rules: TableRules,
    siblings: Sequence[Found],
    validate: Callable[[pa.Schema], None],
    key_of: Callable[[Loaded], list[str]],
    showing: Showing,
    *,
    lists_all: bool,
) -> TestedTable:
    """Raises `NotInDatabaseError` if only a copy of the whole table can give what is asked for."""
    with holding(name, source) as held:
        empty = held.without_rows()
        key = key_of(empty)
        needed = (name for entry in rules.entries for name in needed_columns(entry, empty, held.context))
        held.settle_types(itertools.chain(key, needed))
        validate(held.without_rows().table.schema)
        evaluation = DatabaseEvaluation(held, rules, siblings, key, showing, lists_all=lists_all)
        return _with_rows(held, evaluation, key, showing, lists_all=lists_all)


def _with_rows(
    held: HeldTable, evaluation: DatabaseEvaluation, key: list[str], showing: Showing, *, lists_all: bool
) -> TestedTable:
    failing, everything, first = evaluation.failing, None, {}
    if lists_all:
        everything = failing_rows.fetch_all(held, failing, key)
        first = failing_rows.first_of(held, everything, sorted(failing), key)
    elif showing.values:
        first = failing_rows.fetch_first(held, failing, key)
    for_masks = held.without_rows()
    if first or (showing.values and evaluation.metrics):
        head = held.load_some(held.rows(), ROWS_FOR_MASKS).to_arrow()
        rows = pa.concat_tables(failing_rows.alike([head, *(_padded(rows, head) for rows in first.values())]))
        for_masks = replace(for_masks, table=held.context.engine.local.store(rows.schema, rows.to_batches()))
    if first:
        first = dict(zip(first, failing_rows.alike(list(first.values())), strict=True))
    return TestedTable(evaluation.table_rows, key, evaluation.rules, evaluation.metrics, first, everything, for_masks)


def _padded(rows: pa.Table, like: pa.Table) -> pa.Table:
    """Adds the columns that some rows lack, as nulls."""
    for field in like.schema:
        if field.name not in rows.column_names:
            rows = rows.append_column(field, pa.nulls(len(rows), field.type))
    return rows
