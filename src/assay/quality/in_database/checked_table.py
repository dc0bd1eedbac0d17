"""The way in: has a database test a table's rules, and fetches what a report shows of it."""

import itertools
from dataclasses import replace

import pyarrow as pa

from assay.engine import Table
from assay.quality import listings, row_keys
from assay.quality.checked_table import CheckedTable
from assay.quality.in_database import failing_rows
from assay.quality.in_database.evaluation import DatabaseEvaluation
from assay.quality.in_database.held_table import HeldTable, NotInDatabaseError, holding
from assay.quality.in_database.needed_columns import needed_columns
from assay.quality.model import MetricResult, RuleResult
from assay.quality.rules.rule_set import TableRules
from assay.quality.shown_values import ROWS_FOR_MASKS
from assay.quality.subject import CheckOptions, Subject
from assay.sources import Loaded, ReadContext
from assay.sources.databases.source_table import DatabaseTable, database_table


class CheckedInDatabase(CheckedTable):
    """A table whose rows have stayed in its database. `table` holds only the few from which the masks come.

    It raises `NotInDatabaseError` if only a copy of the whole table can give what is asked for.
    """

    def __init__(self, subject: Subject, rules: TableRules, context: ReadContext, options: CheckOptions) -> None:
        self._subject, self._context, self._options = subject, context, options
        self._studies, self._evaluation, self.profile, self.flags = [], None, None, None
        self._bad_rows: failing_rows.Fetched | None = None
        self.name = subject.name or subject.found.name
        with holding(subject.found.name, _source(subject, options)) as held:
            empty = held.without_rows()
            self.key = subject.key(empty.table.names, empty.log, options)
            needed = (name for entry in rules.entries for name in needed_columns(entry, empty, context))
            held.settle_types(itertools.chain(self.key, needed))
            subject.validate(rules, options, held.without_rows().table.schema)
            self._tested = DatabaseEvaluation(held, rules, subject.parents, self.key, options)
            first = self._first_failing(held)
            has_values = first or (options.values and self._metrics)
            self.loaded = _with_first_rows(held, list(first.values())) if has_values else held.without_rows()
        self.table = self.loaded.table
        self.result = replace(self._result(), rows=self._tested.table_rows)
        if first and options.values:
            first = dict(zip(first, failing_rows.alike(list(first.values())), strict=True))
            columns, marked = listings.fetched_rows(self.key, first, self._rules, self.showing)
            keyed = row_keys.keyed_rules(self._rules, self.key, first, self.showing)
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

    def _first_failing(self, held: HeldTable) -> dict[int, pa.Table]:
        """Gives the first failing rows in key order, by the positions of their rules."""
        failing = self._tested.failing
        if self._options.bad_rows:
            self._bad_rows = failing_rows.fetch_all(held, failing, self.key)
            return failing_rows.first_of(held, self._bad_rows, sorted(failing), self.key)
        return failing_rows.fetch_first(held, failing, self.key) if self._options.values else {}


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
