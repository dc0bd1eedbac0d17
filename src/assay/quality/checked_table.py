"""One table after its check, with its result and the lists that can be made of it."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from assay.engine import Table
from assay.profiling.column import ColumnStudy
from assay.profiling.model import ProfileOptions, TableProfile
from assay.profiling.table import duplicate_rows, profile_table, study_columns
from assay.quality import listings, row_keys
from assay.quality.addresses import addressed_check, addressed_list
from assay.quality.drift import find_drift
from assay.quality.findings import Flags
from assay.quality.findings.score import with_malformed
from assay.quality.model import SCORE_METHOD, Drift, MetricResult, RuleResult, TableCheck, TableScore
from assay.quality.row_numbers import renumbered_check, renumbered_list
from assay.quality.shown_values import ROWS_FOR_MASKS, Showing
from assay.quality.subject import CheckOptions, Subject
from assay.sources import Loaded, ReadContext

if TYPE_CHECKING:  # These load pydantic, which a check with no rules and no baseline does without.
    from assay.quality.rules import Evaluation, TableRules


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
        self.key = subject.key(loaded.table.names, loaded.log, options)
        needs_studies = options.profile or not options.rules_only or subject.baseline is not None
        self._studies = study_all(loaded, context) if needs_studies else []
        self.profile = self._profile() if options.profile else None
        self._evaluation = self._evaluate(rules) if rules else None
        self.flags: Flags | None = None
        """The flagged cells, with nothing masked. None in a check of rules alone."""
        if not options.rules_only:
            repeats = self.profile.duplicate_rows if self.profile else None
            asked, studies = self._asked_columns()
            self.flags = find_faults(asked, context, studies, rules, repeats)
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

    def _asked_columns(self) -> tuple[Loaded, list[ColumnStudy]]:
        """Leaves out a key that was read only to name the rows."""
        narrowing = self.loaded.log.narrowing
        if not (self._subject.is_narrowed and narrowing and (names := narrowing.columns)):
            return self.loaded, self._studies
        studies = [study for study in self._studies if study.profile.name in names]
        return replace(self.loaded, table=self.table.select(names)), studies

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
            drift += find_drift(baseline, *self._asked_columns())
        drift = [replace(each, severity=self._options.drift_severity) for each in drift]
        has_cells = any(rule.rows or rule.figures for rule in self._rules)
        # A result without values needs no masks, and finding them takes time.
        has_values = self._options.values and (flags or metrics or drift or has_cells)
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
            rules=[showing.rule(rule) for rule in self._rules],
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
    from assay.quality.findings.run import flag_cells  # A check of rules alone does without the detectors.

    if repeats is None:
        repeats = duplicate_rows(context.engine, loaded.table, [study.profile for study in studies])
    dismissed = [] if rules is None else rules.dismissed
    return flag_cells(
        loaded.table, studies, context, duplicate_rows=repeats, dismissed=dismissed, declared=loaded.log.declared
    )
