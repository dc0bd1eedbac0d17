"""`assay.check`."""

import contextlib
import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import pyarrow as pa

from assay.api.context import ReadingKeywords, as_tuple, check_type, read_context
from assay.api.outputs import File, Files, Output, Outputs, as_paths, check_outputs, is_wanted, split_by_table
from assay.api.result import Report, Result
from assay.errors import AssayError
from assay.files import check_distinct
from assay.quality import listings
from assay.quality.check import (
    CheckOptions,
    narrowed_subjects,
    run_check,
    subjects_of,
    summarise,
    to_check,
    without_needless_notes,
)
from assay.quality.model import Check
from assay.sources import Found, ReadContext, find_all
from assay.sources.databases.spare_connection import reusing_connections
from assay.sources.formats import WORKBOOK_COPIES

if TYPE_CHECKING:
    from assay.api.marks import MarkedBook
    from assay.api.profile import ProfileResult
    from assay.api.rules import Rules
    from assay.quality.baseline import Baseline
    from assay.quality.rules import RuleSet


class CheckResult(Check, Report):
    """What `assay.check` found. The verdict is `passed`."""

    COMMAND = "check"
    FORMATS: ClassVar[dict[str, str]] = {**Report.FORMATS, ".xml": "to_junit"}

    def __bool__(self) -> bool:
        """Gives the verdict, so that `assert assay.check(...)` fails when the check does."""
        return self.passed

    @property
    def cells(self) -> pa.Table:
        """Every flagged cell, if the check had `cells=True`."""
        return self._kept("cells")

    @property
    def bad_rows(self) -> pa.Table:
        """Every row that broke a rule, if the check had `bad_rows=True`."""
        return self._kept("bad_rows")

    def save(self, *paths: File) -> None:
        if any(str(path).lower().endswith(WORKBOOK_COPIES) for path in paths):
            raise AssayError('A result keeps no cells to mark. Ask for the workbook with check(..., marked="FILE").')
        super().save(*paths)

    def to_junit(self) -> str:
        from assay.report import junit

        return junit.render(self)


def check(
    source: object,
    *more_sources: object,
    rules: "Rules | Sequence[Rules] | None" = None,
    variables: Mapping[str, object] | None = None,
    where: str | None = None,
    columns: str | Sequence[str] | None = None,
    rules_only: bool = False,
    key: str | Sequence[str] | None = None,
    min_score: float | None = None,
    baseline: "File | ProfileResult | Mapping[str, Any] | None" = None,
    cells: Output = None,
    bad_rows: Output = None,
    marked: Files | None = None,
    values: bool = True,
    show_sensitive: bool = False,
    **reading: Unpack[ReadingKeywords],
) -> CheckResult:
    """Finds the wrong cells of every table in the sources, and tests them against rules and an earlier profile.

    The keywords are the options of `assay check`. `rules` takes what `load_rules` does. `cells` and `bad_rows` take a
    path, or True for an Arrow table in the result. With `{table}` in its name, `bad_rows` gives a file for each table.
    `marked` names a workbook to write, in which the cells at fault are marked. The verdict is the result's `passed`.
    Bad input raises `AssayError`.
    """
    check_type("where", where, str, "an SQL condition as text")
    check_type("min_score", min_score, numbers.Real, "a number")
    options = CheckOptions(
        rules_only=rules_only,
        min_score=min_score,
        values=values,
        show_sensitive=show_sensitive,
        key=as_tuple(key),
        bad_rows=is_wanted(bad_rows),
        needs_rows=bool(marked),
    )
    if rules_only and is_wanted(cells):
        raise AssayError("--cells needs the findings, which --rules-only leaves out.")
    rule_set = rule_set_of(rules, variables)
    earlier, baseline_name = _baseline_and_name(baseline)
    other_inputs = list(rule_set.paths) if rule_set else []
    if isinstance(baseline, str | os.PathLike):
        other_inputs += as_paths(baseline)
    reusing = reusing_connections() if rules_only else contextlib.nullcontext()
    with read_context(reading) as context, reusing, Outputs(context) as outputs:
        tables = find_all([source, *more_sources], context)
        subjects = subjects_of(tables, context, rule_set, earlier)
        with_rules = [subject.found.name for subject in subjects if any(subject.rules)]
        all_bad_rows, own_bad_rows = split_by_table(bad_rows, with_rules)
        by_table = [path for paths in own_bad_rows.values() for path in paths]
        lists = [*as_paths(cells), *as_paths(bad_rows), *by_table]
        check_outputs(lists, tables, *other_inputs)
        check_outputs(as_paths(marked), tables, *other_inputs, formats=WORKBOOK_COPIES)
        check_distinct([*lists, *as_paths(marked)])
        book = _marked_book(tables, context) if marked else None
        if (rules_only or is_wanted(bad_rows)) and not any(subject.rules for subject in subjects):
            flag = "--rules-only" if rules_only else "--bad-rows"
            raise AssayError(f"{flag} needs --rules FILE. `assay suggest SOURCE` prints one to start from.")
        subjects = narrowed_subjects(to_check(subjects, options), context, options, where, as_tuple(columns))
        results, flagged, broken = [], [], []
        for subject in subjects:
            checked = run_check(subject, context, options)
            results.append(checked.result)
            if is_wanted(cells):
                flagged.append(checked.cells())
            if is_wanted(all_bad_rows):
                broken.append(checked.bad_rows())
            if own := own_bad_rows.get(subject.found.name):
                outputs.put("bad_rows", own, [checked.bad_rows()])
            if book:
                book.add(checked)
            del checked  # This frees its share of the memory for the next table.
        if book:
            context.progress("Writing the marked workbook", 0, 1)
            results[0].notes.extend(dict.fromkeys(book.write([outputs.aside(path) for path in as_paths(marked)])))
        if rules_only and rule_set and not earlier:
            results = without_needless_notes(results, tables, rule_set)
        result = CheckResult(**vars(summarise(subjects, results, context, options, baseline=baseline_name)))
        listed = zip(flagged, result.tables, strict=False)
        outputs.put("cells", cells, [listings.of_findings(context.engine, own, each.findings) for own, each in listed])
        outputs.put("bad_rows", all_bad_rows, listings.labelled_alike(broken))
    result.kept = outputs.kept
    result.other_inputs = [*other_inputs, *by_table]  # A report must not replace those files either.
    return result


def _marked_book(tables: Sequence[Found], context: ReadContext) -> "MarkedBook":
    from assay.api.marks import MarkedBook

    return MarkedBook(tables, context.engine)


def rule_set_of(
    rules: "Rules | Sequence[Rules] | None", variables: Mapping[str, object] | None = None
) -> "RuleSet | None":
    """Loads the rules, if there are any. Only then are the libraries imported that they need."""
    if rules is None or (isinstance(rules, list | tuple) and not rules):
        if variables:
            raise AssayError(f"--set {next(iter(variables))} needs --rules FILE, with that variable.")
        return None
    from assay.api.rules import load_rules

    return load_rules(rules, variables=variables)


def _baseline_and_name(given: object) -> "tuple[Baseline | None, str | None]":
    if given is None:
        return None, None
    from assay.quality.baseline import baseline_from, load_baseline

    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        return load_baseline(path), path.name
    return baseline_from(given.to_dict() if isinstance(given, Result) else given, "The baseline"), "an earlier profile"
