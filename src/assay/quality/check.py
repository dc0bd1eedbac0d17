"""The only place where a check is assembled, so that every way to ask for one gives the same verdict.

Describe each table as a `Subject`, pass it to `run_check`, and pass the results to `summarise`. A caller that wants to
go on after a table cannot be read catches the error of `run_check`, and tells `summarise` that the check is incomplete.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from assay.engine import Table
from assay.errors import AssayError
from assay.profiling.column import ColumnStudy
from assay.profiling.model import ProfileOptions, TableProfile
from assay.profiling.table import duplicate_rows, profile_table, study_columns
from assay.quality import listings, row_keys
from assay.quality.addresses import addressed_check, addressed_list
from assay.quality.drift import find_drift, table_drift
from assay.quality.findings import Flags, flag_cells
from assay.quality.findings.score import with_malformed
from assay.quality.model import (
    SCORE_METHOD,
    Check,
    Drift,
    MetricResult,
    RuleResult,
    RulesFile,
    Severity,
    TableCheck,
    TableScore,
)
from assay.quality.narrowing import narrowed
from assay.quality.row_numbers import renumbered_check, renumbered_list
from assay.quality.shown_values import ROWS_FOR_MASKS, Showing
from assay.quality.views import without_repeats
from assay.results import now, version
from assay.sources import Found, Loaded, ReadContext, load
from assay.sources.databases.source_table import DatabaseTable, database_table

if TYPE_CHECKING:  # These load pydantic, which a check with no rules and no baseline does without.
    from assay.quality.baseline import Baseline, BaselineTable
    from assay.quality.in_database.table import TestedTable
    from assay.quality.rules import Evaluation, RuleSet, TableRules


@dataclass(frozen=True)
class CheckOptions:
    """What a check does for all of its tables."""

    rules_only: bool = False
    min_score: float | None = None
    values: bool = True
    show_sensitive: bool = False
    profile: bool = False
    """Whether to give each table's profile too. It comes from the counts that the findings need anyway."""
    drift_severity: Severity = "error"
    """Drift from a baseline that nobody chose, such as the last run's profile, should be only a warning."""
    key: Sequence[str] = ()
    """The columns that name a row, in each table that has them."""
    bad_rows: bool = False
    """Whether `CheckedTable.bad_rows` will be called, for which a database must send the failing rows."""
    needs_rows: bool = False
    """Whether the caller uses `CheckedTable.table`, so that even a database's table must be read whole."""

    @property
    def allowed(self) -> Showing:
        """What the user lets reports show. It has no masks yet."""
        return Showing.of([], values=self.values, sensitive=self.show_sensitive)

    def __post_init__(self) -> None:
        if self.min_score is None:
            return
        if self.rules_only:
            raise AssayError("--min-score needs the findings, which --rules-only leaves out.")
        if not 0 <= self.min_score <= 100:
            raise AssayError("--min-score takes a number from 0 to 100.")


@dataclass(frozen=True)
class Subject:
    """A table to check, with all that it is held against."""

    found: Found
    rules: Sequence["TableRules"] = ()
    """Its rules from each origin, such as its own and its project's. They add up."""
    baseline: "BaselineTable | None" = None
    siblings: Sequence[Found] = ()
    """The tables that its `references` rules may name."""
    name: str | None = None
    """What results call it, if not `found.name`."""
    known_drift: Sequence[Drift] = ()
    """Drift that was seen without reading it, such as that the baseline lacks this table."""

    @property
    def is_alone(self) -> bool:
        return len(self.siblings) <= 1

    @property
    def parents(self) -> list[Found]:
        """The siblings, and the other tables of its database, which `--table` may have left out."""
        source = database_table(self.found)
        return [*self.siblings, *(source.neighbours.values() if source else ())]

    def key(self, loaded: Loaded, rules: "TableRules | None", options: CheckOptions) -> list[str]:
        in_rules = () if rules is None else rules.key
        return row_keys.key_of(loaded.table.names, options.key, in_rules, loaded.log.declared, is_alone=self.is_alone)

    def all_rules(self) -> "TableRules | None":
        return functools.reduce(lambda ours, theirs: ours.plus(theirs), self.rules) if self.rules else None


def subjects_of(
    tables: Sequence[Found], context: ReadContext, rules: "RuleSet | None" = None, baseline: "Baseline | None" = None
) -> list[Subject]:
    """Gives each table its part of the rules and of the baseline, by name. Rules for no table are refused."""
    names, picked = [found.name for found in tables], context.options.tables
    given = rules.for_tables(names, picked) if rules else {}
    earlier = baseline.paired_with(names) if baseline else {}
    drift = table_drift(baseline, names, is_complete=not picked) if baseline else {}
    return [
        Subject(
            found,
            rules=rules_of(found, [given[found.name]] if rules else []),
            baseline=earlier.get(found.name),
            siblings=tables,
            known_drift=drift.get(found.name, ()),
        )
        for found in tables
    ]


def narrowed_subjects(
    subjects: Sequence[Subject], context: ReadContext, where: str | None, columns: Sequence[str]
) -> list[Subject]:
    """Narrows the tables that are checked. Those that their rules refer to stay whole."""
    kept = {found.name: found for found in narrowed([subject.found for subject in subjects], context, where, columns)}
    for subject in subjects:
        if subject.found.name not in kept and any(subject.rules):
            raise AssayError(f"{subject.found.name} has rules, but none of the --columns. Leave it out with --table.")
    return [
        replace(each, found=kept[each.found.name], rules=[own.narrowed() if columns else own for own in each.rules])
        for each in subjects
        if each.found.name in kept
    ]


def rules_of(found: Found, others: Sequence["TableRules"] = ()) -> list["TableRules"]:
    """Gives all of a table's rules: its own, if it is a workspace's table that has some, and then `others`."""
    if not (found.registered and found.registered.rules):
        return list(others)
    from assay.quality.rules.own import parse_own_rules

    return [parse_own_rules(found.registered), *others]


def to_check(subjects: Sequence[Subject], options: CheckOptions) -> list[Subject]:
    """Leaves out the tables of databases that a check of rules alone has nothing to hold against."""
    if not options.rules_only or options.profile:
        return list(subjects)
    return [
        each
        for each in subjects
        if any(each.rules) or each.baseline or each.known_drift or not database_table(each.found)
    ]


def run_check(subject: Subject, context: ReadContext, options: CheckOptions) -> "CheckedTable":
    """Checks a table in its database if that can be done, and otherwise reads it once.

    A mistake in the rules is refused before any row is read.
    """
    rules = subject.all_rules()

    def validate(schema: pa.Schema) -> None:
        if subject.is_alone:
            row_keys.require_key(options.key, schema.names, subject.found.name)
        if rules is not None:
            rules.validate(schema)

    why_copied = None
    if options.rules_only and rules and (source := database_table(subject.found)):
        from assay.quality.in_database.held_table import NotInDatabaseError
        from assay.quality.in_database.table import tested_table

        try:
            if not (why_copied := _why_copied(subject, source, options)):
                key_of = functools.partial(subject.key, rules=rules, options=options)
                tested = tested_table(
                    subject.found.name,
                    source,
                    rules,
                    subject.parents,
                    validate,
                    key_of,
                    options.allowed,
                    lists_all=options.bad_rows,
                )
                return CheckedInDatabase(subject, tested, context, options)
        except NotInDatabaseError as error:
            why_copied = str(error)
    checked = CheckedTable(subject, load(subject.found, context, validate), rules, context, options)
    if why_copied:
        checked.result = _on_a_copy(checked.result, why_copied)
    return checked


def _why_copied(subject: Subject, source: DatabaseTable, options: CheckOptions) -> str | None:
    if source.context.options.sample:
        return "a sample is checked"
    if subject.baseline or options.profile:
        return "the table's profile needs its rows"
    return "the report needs the table's rows" if options.needs_rows else None


def _on_a_copy(result: TableCheck, why: str) -> TableCheck:
    rules = [replace(each, tested_on="copy", why_not_in_database=why) for each in result.rules]
    metrics = [replace(each, tested_on="copy", why_not_in_database=why) for each in result.metrics]
    return replace(result, rules=rules, metrics=metrics)


def summarise(
    subjects: Sequence[Subject],
    results: Sequence[TableCheck],
    context: ReadContext,
    options: CheckOptions,
    *,
    baseline: str | None = None,
    is_complete: bool = True,
) -> Check:
    """Gives the verdict on all tables. `baseline` is what reports call the baseline.

    A check does not pass if some subject has no result, or if the caller says that it is incomplete for another reason.
    """
    row_keys.require_use(options.key, results)
    return Check(
        engine=context.engine.name,
        created=now(),
        version=version(),
        passed=is_complete and len(results) == len(subjects) and all(result.passed for result in results),
        values_shown=options.values,
        rules_file=_rules_file([rules for subject in subjects for rules in subject.rules]),
        baseline=baseline,
        min_score=options.min_score,
        tables=without_repeats(results, {each.name or each.found.name for each in subjects if each.found.is_view}),
    )


def _rules_file(rules: Sequence["TableRules"]) -> RulesFile | None:
    if not rules:
        return None
    from assay.quality.rules.rule_set import describe_files

    return describe_files(rules)


class CheckedTable:
    """One table after its check.

    `result` and `profile` are small, masked and made to be kept. The object itself holds the table's rows and needs its
    engine, so let go of it before the next table is read.
    """

    def __init__(
        self, subject: Subject, loaded: Loaded, rules: "TableRules | None", context: ReadContext, options: CheckOptions
    ) -> None:
        self._subject, self.loaded, self._context, self._options = subject, loaded, context, options
        self.name = subject.name or loaded.name
        self.table = loaded.table
        self.key = subject.key(loaded, rules, options)
        needs_studies = options.profile or not options.rules_only or subject.baseline is not None
        self._studies = study_all(loaded, context) if needs_studies else []
        self.profile = self._profile() if options.profile else None
        self._evaluation = self._evaluate(rules) if rules else None
        self.flags: Flags | None = None
        """The flagged cells, with nothing masked. None in a check of rules alone."""
        if not options.rules_only:
            repeats = self.profile.duplicate_rows if self.profile else None
            self.flags = find_faults(loaded, context, self._studies, rules, repeats)
        self.result = renumbered_check(addressed_check(self._result(), loaded.places), loaded.log.row_numbers)

    @functools.cached_property
    def showing(self) -> Showing:
        """The masks through which any cell of the table must pass before it is shown."""
        studies = self._studies or study_all(self._rows_for_masks(), self._context)
        return Showing.of(studies, values=self._options.values, sensitive=self._options.show_sensitive)

    def cells(self) -> Table:
        """Lists every flagged cell, masked, as `--cells` writes them."""
        if not self.flags:
            return self._context.engine.store(listings.CELLS, [])
        listed = addressed_list(listings.flagged_cells(self.name, self.flags.cells, self.showing), self.loaded.places)
        listed = row_keys.keyed_list(self._context.engine, listed, self.table, self.key, self.showing)
        return renumbered_list(self._context.engine, listed, self.loaded.log.row_numbers)

    def bad_rows(self) -> Table:
        """Lists every row that broke a rule, masked, as `--bad-rows` writes them."""
        engine = self._context.engine
        failures = self._evaluation.failures() if self._evaluation else engine.store(listings.FAILURES, [])
        listed = listings.bad_rows(engine, self.name, self.table, failures, self._rules, self.showing)
        return renumbered_list(engine, listed, self.loaded.log.row_numbers)

    def failing_rows(self, index: int) -> Table:
        """Lists the numbers of the rows that broke `result.rules[index]`, in order, in the column `row`."""
        assert self._evaluation
        return self._evaluation.failures(only=index).select(["row"])

    @property
    def _rules(self) -> list[RuleResult]:
        return self._evaluation.rules if self._evaluation else []

    @property
    def _metrics(self) -> list[MetricResult]:
        return self._evaluation.metrics if self._evaluation else []

    def _profile(self) -> TableProfile:
        options = ProfileOptions(values=self._options.values, show_sensitive=self._options.show_sensitive)
        return replace(profile_table(self.loaded, self._context, options, self._studies), name=self.name)

    def _evaluate(self, rules: "TableRules") -> "Evaluation":
        from assay.quality.rules import evaluate

        typings = {study.profile.name: study.typing for study in self._studies}
        return evaluate(rules, self.loaded, self._context, typings, self._subject.parents, self._options.allowed)

    def _result(self) -> TableCheck:
        flags, baseline = self.flags, self._subject.baseline
        findings = flags.findings if flags else []
        metrics = self._metrics
        drift = list(self._subject.known_drift)
        if baseline:
            drift += find_drift(baseline, self.loaded, self._studies)
        drift = [replace(each, severity=self._options.drift_severity) for each in drift]
        # A result without values needs no masks, and finding them takes time.
        has_values = self._options.values and (flags or metrics or drift or any(rule.rows for rule in self._rules))
        showing = self.showing if has_values else Showing.of([], values=False, sensitive=False)
        cells = flags.cells if flags else None
        marked_columns, marked = listings.marked_rows(
            self._context.engine, self.table, self._rules, findings, cells, showing
        )
        score = flags.score if flags else TableScore(None, None, [])
        if not (self.loaded.sample or self.loaded.where):  # the malformed rows are those of the whole file
            score = with_malformed(score, self.table.rows, self.loaded.log.malformed.count)
        description = replace(self.loaded, name=self.name).description()
        description["notes"] = [*description["notes"], *(flags.notes if flags else [])]
        result = TableCheck(
            **description,
            passed=self._passes(metrics, drift, score.overall),
            score=score.overall,
            score_parts=score.parts,
            score_method=SCORE_METHOD if flags else None,
            columns=score.columns,
            findings=[showing.finding(finding) for finding in findings],
            dismissed=flags.dismissed if flags else 0,
            rules=self._rules,
            metrics=[showing.metric(metric) for metric in metrics],
            drift=[showing.drift(each) for each in drift],
            marked_columns=marked_columns,
            marked_rows=marked,
        )
        return row_keys.keyed_check(result, self.key, self.table, self._context.engine, self.failing_rows, showing)

    def _passes(self, metrics: Sequence[MetricResult], drift: Sequence[Drift], score: float | None) -> bool:
        """Gives the table's verdict. Findings fail it only through the score."""
        if drift and self._options.drift_severity == "error":
            return False
        if any(each.fails_check for each in self._rules) or any(each.fails_check for each in metrics):
            return False
        if self._evaluation and self.loaded.log.malformed.count:  # No rule has seen those rows.
            return False
        if self._options.min_score is None:
            return True
        return score is not None and score >= self._options.min_score

    def _rows_for_masks(self) -> Loaded:
        """Gives the first rows and all that a report may show, which is enough to tell which cells are sensitive."""
        first = np.arange(min(ROWS_FOR_MASKS, self.table.rows))
        shown = np.array([row - 1 for rule in self._rules for row in rule.rows], np.int64)
        rows = self.table.take(np.union1d(first, shown))
        return replace(self.loaded, table=self._context.engine.local.store(self.table.schema, rows))


class CheckedInDatabase(CheckedTable):
    """A table whose rules its database has tested. `table` holds only the few rows from which the masks come."""

    def __init__(self, subject: Subject, tested: "TestedTable", context: ReadContext, options: CheckOptions) -> None:
        self._subject, self.loaded, self._context, self._options = subject, tested.for_masks, context, options
        self.name, self.table, self.key = subject.name or tested.for_masks.name, tested.for_masks.table, tested.key
        self._tested, self._studies, self._evaluation, self.profile, self.flags = tested, [], None, None, None
        result = replace(self._result(), rows=tested.rows)
        if options.values and (failing := tested.first_failing):
            columns, marked = listings.fetched_rows(self.key, failing, tested.rules, self.showing)
            rules = row_keys.keyed_rules(tested.rules, self.key, failing, self.showing)
            result = replace(result, rules=rules, marked_columns=columns, marked_rows=marked)
        self.result = result

    def bad_rows(self) -> Table:
        """Lists the rows in key order. They have no numbers."""
        rows = self._tested.all_failing
        assert rows, "CheckOptions.bad_rows was not set"
        listed = listings.bad_rows(
            self._context.engine, self.name, rows.table, rows.failures, self._rules, self.showing
        )
        number = listed.schema[1]
        return listed.derive(
            listed.schema, lambda batch, _: batch.set_column(1, number, pa.nulls(len(batch), number.type))
        )

    @property
    def _rules(self) -> list[RuleResult]:
        return self._tested.rules

    @property
    def _metrics(self) -> list[MetricResult]:
        return self._tested.metrics

    def _rows_for_masks(self) -> Loaded:
        return self.loaded


def study_all(loaded: Loaded, context: ReadContext) -> list[ColumnStudy]:
    return list(study_columns(loaded, context, ProfileOptions(), loaded.table.names))


def find_faults(
    loaded: Loaded,
    context: ReadContext,
    studies: Sequence[ColumnStudy],
    rules: "TableRules | None",
    repeats: int | None = None,
) -> Flags:
    """Flags the wrong cells that the rules do not dismiss. `repeats` is the number of duplicate rows, if known."""
    if repeats is None:
        repeats = duplicate_rows(context.engine, loaded.table, [study.profile for study in studies])
    dismissed = [] if rules is None else rules.dismissed
    return flag_cells(
        loaded.table, studies, context, duplicate_rows=repeats, dismissed=dismissed, declared=loaded.log.declared
    )
