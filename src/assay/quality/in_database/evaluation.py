"""Tests each rule of a database's table where the least must travel, all within one snapshot."""

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from assay.engine import Table
from assay.errors import AssayError
from assay.profiling.secret_settings import may_hold_settings, may_name_settings
from assay.quality.in_database.failing_rows import MOST_LISTED_VALUES, FailingRows, among
from assay.quality.in_database.held_table import HeldTable, NotInDatabaseError
from assay.quality.in_database.joins import DatabaseJoins
from assay.quality.in_database.needed_columns import needed_columns
from assay.quality.in_database.scans import Answer, DoubtError, TranslatedRule, scan
from assay.quality.in_database.views import DatabaseViews
from assay.quality.model import MetricResult, RuleResult, TestedOn
from assay.quality.row_keys import first_keys
from assay.quality.rules.base import RowRule, Rule
from assay.quality.rules.evaluation import ScannedRule, evaluate, planned_or_error, result_of
from assay.quality.rules.parents import Parents
from assay.quality.rules.plan import RulePlan
from assay.quality.rules.queries import Query
from assay.quality.rules.rules_of_table import TableRules
from assay.quality.rules.scans import BrokenRows
from assay.quality.rules.scope import Scope
from assay.quality.rules.table_rules import Metric
from assay.quality.subject import CheckOptions
from assay.sources import Found, Loaded
from assay.sources.databases.source_table import database_table


class DatabaseEvaluation:
    """The results of some of a table's rules and metrics. Both are known by their positions in `entries`.

    `failing` says how to fetch the rows that broke each rule, as far as the options ask for them.
    """

    def __init__(
        self,
        held: HeldTable,
        rules: TableRules,
        entries: Sequence[Rule | Metric],
        siblings: Sequence[Found],
        key: list[str],
        options: CheckOptions,
    ) -> None:
        self._held, self._rules, self._siblings, self.key, self._options = held, rules, siblings, key, options
        self._lists_rows = options.values or options.bad_rows
        self._entries = entries
        self._results: dict[int, RuleResult | MetricResult] = {}
        self._reasons: dict[int, str] = {}
        """Why each entry that is not tested in the database is not."""
        self._table_rows: int | None = None
        self.failing: dict[int, FailingRows] = {}
        self._needed = functools.cache(lambda at: needed_columns(self._entries[at], held.without_rows(), held.context))
        positions = range(len(self._entries))
        self._views = DatabaseViews(held)
        self._parents = Parents(self._views, held.context, siblings)

        if guessed_wrong := self._test_in_database(positions):
            self._test_in_database(guessed_wrong)
        self._test_on_counted_values()
        self._test_on_columns()
        results = [self._results[at] for at in positions]
        self.rules = [each for each in results if isinstance(each, RuleResult)]
        self.metrics = [each for each in results if isinstance(each, MetricResult)]
        self.table_rows = held.count_rows() if self._table_rows is None else self._table_rows

    def _test_in_database(self, positions: Sequence[int]) -> list[int]:
        """Returns those of the entries that met a possible placeholder, and can be tested once that is settled."""
        views, translations, again = self._views, {}, []
        for done, at in enumerate(positions):
            self._held.context.progress(f"Checking {self._held.name}", done, len(positions) + 1)
            try:
                if translation := self._translated(at):
                    translations[translation] = at
            except NotInDatabaseError as error:
                self._reasons[at] = str(error)
        for translation, answer in scan(views, list(translations)):
            at = translations[translation]
            if isinstance(answer, Answer):
                self._keep_answer(at, translation, answer)
                continue
            self._reasons[at] = str(answer)
            if isinstance(answer, DoubtError) and views.guesses.keys() >= answer.doubts:
                views.suspected.update(views.guesses[doubt] for doubt in answer.doubts)
                again.append(at)
        return again

    def _translated(self, at: int) -> TranslatedRule | None:
        """Gives None for an entry that cannot be tested anywhere, and keeps the result that says so."""
        entry, rules, joins = self._entries[at], self._rules, DatabaseJoins(self._views)
        if isinstance(entry, Query):
            raise NotInDatabaseError("it is a query")
        scope = Scope(self._views, functools.partial(self._parent, rules.folder_of(entry)), joins)
        with rules.blaming(entry):
            planned = planned_or_error(rules, entry, scope)
        if isinstance(planned, AssayError):
            self._results[at] = result_of(rules, entry, [], planned, 0)
            return None
        assert isinstance(planned, RulePlan)
        return TranslatedRule(self._views, planned, joins.clauses)

    def _parent(
        self, folder: Path | None, source: str | None, table: str | None, columns: Collection[str] | None
    ) -> DatabaseViews:
        own = self._held.source
        if source is None and (table or self._held.name).casefold() == self._held.name.casefold():
            found = own.neighbours[own.table.name]
        else:
            found, _ = self._parents.located(folder, source, table)
        there = database_table(found)
        if not there or there.connector != own.connector:
            raise NotInDatabaseError("the table that it refers to is not in this database")
        parent = HeldTable(
            found.name, replace(there, connector=own.connector), self._held.reader, self._held.translator
        )
        parent.settle_types(filter(None, map(DatabaseViews(parent).find, columns or ())))
        return DatabaseViews(parent)

    def _keep_answer(self, at: int, translation: TranslatedRule, answer: Answer) -> None:
        self._table_rows = answer.table_rows
        self._reasons.pop(at, None)
        broken = BrokenRows(self._views.table, "", answer.failed, [])
        scanned = ScannedRule(translation.plan, broken, answer.measures)
        result = result_of(self._rules, self._entries[at], translation.plan.scope.columns, scanned, answer.table_rows)
        self._results[at] = replace(result, tested_on="database")
        if answer.failed:
            self.failing[at] = FailingRows(answer.failed, translation.failing, translation.joins)

    def _test_on_counted_values(self) -> None:
        """A rule on one column judges equal values alike, so its failing values tell the database which rows failed."""
        by_column: dict[str | None, list[int]] = defaultdict(list)
        for at in self._untested():
            entry = self._entries[at]
            if len(columns := self._needed(at)) == 1 and not (isinstance(entry, RowRule) and entry.sees_other_rows):
                by_column[columns[0]].append(at)
            elif not columns and isinstance(entry, Query):
                by_column[None].append(at)
        for column, positions in by_column.items():
            if not (loaded := self._held.counted(column) if column else self._held.only_counted()):
                continue
            for at, (result, rows) in self._evaluated(loaded, positions).items():
                if rows:
                    if not (condition := among(self._held, self._distinct(loaded.table, rows, loaded.table.names))):
                        continue
                    self.failing[at] = FailingRows(rows.rows, condition)
                self._keep_result(at, result, "counted values")

    def _test_on_columns(self) -> None:
        if not (positions := self._untested()):
            return
        has_failing_rows = self._lists_rows and any(isinstance(self._entries[at], RowRule) for at in positions)
        held, key = self._held, self.key if has_failing_rows else ()
        names = {*key, *(name for at in positions for name in self._needed(at))}
        if self._lists_rows and any(map(may_hold_settings, names)):  # The masks need to know what a value is for.
            names.update(filter(may_name_settings, self._views.table.names))
        loaded = held.load(names or self._views.table.names[:1])
        is_unique = any(set(key) == set(declared) for declared in held.log.declared().keys)
        for at, (result, rows) in self._evaluated(loaded, positions).items():
            self._keep_result(at, result, "columns")
            if not rows:
                continue
            first = first_keys(held.context.engine, loaded.table, rows, key)
            telling = list(key if is_unique else dict.fromkeys([*key, *self._needed(at)])) or loaded.table.names
            values = self._distinct(loaded.table, rows, telling) if self._options.bad_rows else first.select(telling)
            self.failing[at] = FailingRows(rows.rows, among(held, values), known=first)

    def _untested(self) -> list[int]:
        return sorted(self._reasons.keys() - self._results.keys())

    def _evaluated(
        self, loaded: Loaded, positions: Sequence[int]
    ) -> dict[int, tuple[RuleResult | MetricResult, Table | None]]:
        """Tests entries here. Beside each result are the numbers of its failing rows, if any are to be listed."""
        self._table_rows = loaded.table.rows
        entries = [self._entries[at] for at in positions]
        evaluation = evaluate(
            self._rules, loaded, self._held.context, None, self._siblings, self._options.allowed, entries
        )
        tested: list[tuple[RuleResult | MetricResult, Table | None]] = [
            (replace(rule, rows=[]), evaluation.failures(number) if rule.rows and self._lists_rows else None)
            for number, rule in enumerate(evaluation.rules)
        ]
        return dict(zip(positions, [*tested, *((metric, None) for metric in evaluation.metrics)], strict=True))

    def _distinct(self, table: Table, rows: Table, columns: Sequence[str]) -> pa.Table:
        """Gives the combinations of values in some rows, but stops once they are too many to list."""
        engine, cells = self._held.context.engine, table.select(columns)
        sql = f"SELECT DISTINCT * FROM t LIMIT {MOST_LISTED_VALUES + 1}"
        return engine.query(sql, {}, t=engine.rows_at(cells, rows)).cast(cells.schema).to_arrow()

    def _keep_result(self, at: int, result: RuleResult | MetricResult, place: TestedOn) -> None:
        self._results[at] = replace(result, tested_on=place, why_not_in_database=self._reasons[at])
