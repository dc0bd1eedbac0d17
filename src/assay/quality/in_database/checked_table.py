"""The way in: has a database test a table's rules, and fetches what a report shows of it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from assay.engine import Table
from assay.quality import listings, row_keys
from assay.quality.checked_table import CheckedTable
from assay.quality.in_database import failing_rows
from assay.quality.in_database.evaluation import DatabaseEvaluation
from assay.quality.in_database.held_table import HeldTable, NotInDatabaseError, holding
from assay.quality.in_database.needed_columns import needed_columns
from assay.quality.model import MetricResult, RuleResult
from assay.quality.rules.base import Rule
from assay.quality.rules.rules_of_table import TableRules
from assay.quality.rules.table_rules import Metric
from assay.quality.shown_values import ROWS_FOR_MASKS
from assay.quality.subject import CheckOptions, Subject
from assay.sources import Loaded, ReadContext
from assay.sources.databases.source_table import DatabaseTable, database_table


class CheckedInDatabase(CheckedTable):
    """A table whose rows have stayed in its database. `table` holds only the few from which the masks come.

    It raises `NotInDatabaseError` if only a copy of the whole table can give what is asked for.
    """

    def __init__(self, subject: Subject, rules: TableRules, context: ReadContext, options: CheckOptions) -> None:
        self._bad_rows: failing_rows.Fetched | None = None
        with holding(subject.found.name, _source(subject, options)) as held:
            self._tested = tested = _evaluated(held, subject, rules, rules.entries, options)
            first = {}
            if options.bad_rows:
                self._bad_rows = failing_rows.fetch_all(held, tested.failing, tested.key)
                first = failing_rows.first_of(held, self._bad_rows, sorted(tested.failing), tested.key)
            elif options.values:
                first = failing_rows.fetch_first(held, tested.failing, tested.key)
            has_values = first or (options.values and (tested.metrics or any(rule.figures for rule in tested.rules)))
            for_masks = _with_first_rows(held, list(first.values())) if has_values else held.without_rows()
        super().__init__(subject, for_masks, None, context, options)  # No rule is left to test on those rows.
        self.result = replace(self.result, rows=tested.table_rows)
        if first and options.values:
            first = dict(zip(first, failing_rows.alike(list(first.values())), strict=True))
            columns, marked = listings.fetched_rows(self.key, first, self._rules, self.showing)
            keyed = row_keys.keyed_rules(self.result.rules, self.key, first, self.showing)
            self.result = replace(self.result, rules=keyed, marked_columns=columns, marked_rows=marked)

    def bad_rows(self) -> Table:
        """Lists the rows in key order. They have no numbers."""
        assert self._bad_rows, "CheckOptions.bad_rows was not set"
        table, failures = self._bad_rows
        listed = listings.bad_rows(self._context.engine, self.name, table, failures, self._rules, self.showing)
        row = listed.schema[1]
        return listed.derive(listed.schema, lambda batch, _: batch.set_column(1, row, pa.nulls(len(batch), row.type)))

    @property
    def _rules(self) -> list[RuleResult]:
        return self._tested.rules

    @property
    def _metrics(self) -> list[MetricResult]:
        return self._tested.metrics

    def _rows_for_masks(self) -> Loaded:
        return self.loaded


class RowsOfRule(NamedTuple):
    """Some of the rows that broke one rule, with nothing masked."""

    rule: RuleResult
    key: list[str]
    rows: pa.Table
    for_masks: Loaded
    """Those rows, after the table's first."""


def rows_that_broke(subject: Subject, rule: Rule, window: Callable[[int], slice]) -> RowsOfRule:
    """Has the database test one of the subject's rules. `window` says which failing rows are wanted of so many columns.

    It raises `NotInDatabaseError` if only a copy of the whole table can tell them.
    """
    rules, options = subject.all_rules(), CheckOptions(rules_only=True, bad_rows=True)
    assert rules
    with holding(subject.found.name, _source(subject, options)) as held:
        tested, empty = _evaluated(held, subject, rules, [rule], options), held.without_rows()
        rows, wanted = empty.table.to_arrow(), window(len(empty.table.names))
        if not tested.failing:
            return RowsOfRule(tested.rules[0], tested.key, rows, empty)
        rows = failing_rows.fetch_leading(held, tested.failing[0], tested.key, wanted.stop)[wanted]
        return RowsOfRule(tested.rules[0], tested.key, rows, _with_first_rows(held, [rows]))


def _evaluated(
    held: HeldTable, subject: Subject, rules: TableRules, entries: Sequence[Rule | Metric], options: CheckOptions
) -> DatabaseEvaluation:
    empty = held.without_rows()
    key = subject.key(empty.table.names, empty.log, options)
    needed = (name for entry in entries for name in needed_columns(entry, empty, held.context))
    held.settle_types(itertools.chain(key, needed))
    subject.validate(rules, options, held.without_rows().table.schema)
    return DatabaseEvaluation(held, rules, entries, subject.parents, key, options)


def _source(subject: Subject, options: CheckOptions) -> DatabaseTable:
    source = database_table(subject.found)
    assert source
    if source.context.options.sample:
        raise NotInDatabaseError("a sample is checked")
    if subject.baseline or options.profile:
        raise NotInDatabaseError("the table's profile needs its rows")
    if options.needs_rows:
        raise NotInDatabaseError("the report needs the table's rows")
    return source


def _with_first_rows(held: HeldTable, shown: list[pa.Table]) -> Loaded:
    """Gives the table's first rows and those that may be shown, in which any column that they lack is null."""
    head = held.load_some(held.rows(), ROWS_FOR_MASKS).to_arrow()
    parts = [head]
    for rows in shown:
        lacking = {field.name: pa.nulls(len(rows), field.type) for field in head.schema}
        parts.append(pa.table(lacking | dict(zip(rows.column_names, rows.columns, strict=True))))
    rows = pa.concat_tables(failing_rows.alike(parts))
    return replace(held.without_rows(), table=held.context.engine.local.store(rows.schema, rows.to_batches()))
