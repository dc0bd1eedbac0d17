"""The only place where a check is assembled, so that every way to ask for one gives the same verdict.

Describe each table as a `Subject`, pass it to `run_check`, and pass the results to `summarise`. A caller that wants to
go on after a table cannot be read catches the error of `run_check`, and tells `summarise` that the check is incomplete.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from assay.errors import AssayError
from assay.quality import row_keys
from assay.quality.checked_table import CheckedTable, find_faults, study_all
from assay.quality.drift import table_drift
from assay.quality.model import Check, RulesFile, TableCheck, TestedOn
from assay.quality.narrowing import narrowed
from assay.quality.subject import CheckOptions, Subject
from assay.quality.views import without_repeats
from assay.results import now, version
from assay.sources import Found, Loaded, ReadContext, load
from assay.sources.databases.source_table import database_table, with_schema
from assay.sources.model import ReadLog

if TYPE_CHECKING:  # These load pydantic, which a check with no rules and no baseline does without.
    from assay.quality.baseline import Baseline
    from assay.quality.rules import RuleSet, TableRules

__all__ = [
    "CheckOptions",
    "CheckedTable",
    "Subject",
    "find_faults",
    "narrowed_subjects",
    "rules_of",
    "run_check",
    "study_all",
    "subjects_of",
    "summarise",
    "to_check",
    "without_needless_notes",
]


def subjects_of(
    tables: Sequence[Found], context: ReadContext, rules: "RuleSet | None" = None, baseline: "Baseline | None" = None
) -> list[Subject]:
    """Gives each table its part of the rules and of the baseline, by name. Rules for no table are refused."""
    names, picked = [found.name for found in tables], context.options.tables
    given = rules.for_tables(names, picked, list(map(with_schema, tables))) if rules else {}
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
    subjects: Sequence[Subject], context: ReadContext, options: CheckOptions, where: str | None, columns: Sequence[str]
) -> list[Subject]:
    """Narrows the tables that are checked. Those that their rules refer to stay whole."""
    by_name = {subject.found.name: subject for subject in subjects}

    def key_of(found: Found, names: Sequence[str], log: ReadLog) -> list[str]:
        return by_name[found.name].key(names, log, options)

    pared = set()

    def needs(empty: Loaded) -> list[str]:
        from assay.quality.in_database.needed_columns import needed_columns

        subject, names = by_name[empty.name], empty.table.names
        if subject.baseline or not (rules := subject.all_rules()):
            return names
        subject.validate(rules, options, empty.table.schema)
        pared.add(empty.name)
        read = (name for entry in rules.entries for name in needed_columns(entry, empty, context))
        return [*subject.key(names, empty.log, options), *read]

    can_pare = options.rules_only and not (columns or options.bad_rows or options.needs_rows or options.profile)
    tables, kept = [subject.found for subject in subjects], {}
    for found in narrowed(tables, context, where, columns, key_of, needs if can_pare else None):
        whole = by_name[found.name]
        rules = [own.narrowed() if columns else own for own in whole.rules]
        subject = replace(whole, found=found, rules=rules, is_narrowed=bool(columns))
        if options.rules_only and database_table(whole.found) and not database_table(found):
            subject = replace(subject, fetched="columns" if found.name in pared else "copy")
        kept[found.name] = subject
    for name, subject in by_name.items():
        if name not in kept and any(subject.rules):
            raise AssayError(f"{name} has rules, but none of the --columns. Leave it out with --table.")
    return list(kept.values())


def without_needless_notes(
    results: Sequence[TableCheck], tables: Sequence[Found], rules: "RuleSet"
) -> list[TableCheck]:
    """A check of rules alone need not tell that a table cannot be read, if it has no rules for that table."""
    databases = {id(there.neighbours): there.neighbours for there in filter(None, map(database_table, tables))}
    others = [found for neighbours in databases.values() for found in neighbours.values()]
    unread = {
        each.name: with_schema(each) for each in others if (there := database_table(each)) and there.table.obstacle
    }
    needless = tuple(f"{name!r} is left out: " for name in rules.without_rules(unread)) if unread else ()
    return [replace(each, notes=[note for note in each.notes if not note.startswith(needless)]) for each in results]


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


def run_check(subject: Subject, context: ReadContext, options: CheckOptions) -> CheckedTable:
    """Checks a table in its database if that can be done, and otherwise reads it once.

    A mistake in the rules is refused before any row is read.
    """
    rules, place = subject.all_rules(), subject.fetched
    why = "the database cannot do all that --where and --columns ask"
    if options.rules_only and rules and database_table(subject.found):
        from assay.quality.in_database.checked_table import CheckedInDatabase
        from assay.quality.in_database.held_table import NotInDatabaseError

        try:
            return CheckedInDatabase(subject, rules, context, options)
        except NotInDatabaseError as error:
            place, why = "copy", str(error)
    validate = None if place == "columns" else functools.partial(subject.validate, rules, options)
    checked = CheckedTable(subject, load(subject.found, context, validate), rules, context, options)
    if place:
        checked.result = _tested_on(place, why, checked.result)
    return checked


def _tested_on(place: TestedOn, why: str, result: TableCheck) -> TableCheck:
    rules = [replace(each, tested_on=place, why_not_in_database=why) for each in result.rules]
    metrics = [replace(each, tested_on=place, why_not_in_database=why) for each in result.metrics]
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
    row_keys.require_use(options.key, results, _column_names(subjects, results))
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


def _column_names(subjects: Sequence[Subject], results: Sequence[TableCheck]) -> list[str]:
    """Lists the columns of all tables, or none unless they are known for each. Rules alone give no column a score."""
    if all(result.columns for result in results):
        return [column.name for result in results for column in result.columns]
    there = [table for subject in subjects if (table := database_table(subject.found))]
    return [column.name for each in there for column in each.table.columns] if len(there) == len(subjects) else []


def _rules_file(rules: Sequence["TableRules"]) -> RulesFile | None:
    if not rules:
        return None
    from assay.quality.rules.rules_of_table import describe_files

    return describe_files(rules)
