"""An analysis of registered tables, in its run's process.

A table is analysed under its own short name, which the search for links goes by, and reported under its full one.
"""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from assay.api.context import read_context
from assay.engine import Table
from assay.errors import AssayError
from assay.phrases import counted
from assay.runs import Records
from assay.sources import Found, Loaded, ReadContext, find_all, load
from assay.sources.databases.spare_connection import reusing_connections
from assay.sources.model import ReadLog
from assay.workspace.runs.orders import RunContext, RunOutcome
from assay.workspace.tables.advice import pointing_to_settings, with_advice_reworded
from assay.workspace.tables.entries import HistoryEntry, check_entry, profile_entry
from assay.workspace.tables.failures import Failures
from assay.workspace.tables.kinds import PreparedTask
from assay.workspace.tables.model import TablePart, TableRef
from assay.workspace.tables.names import analysis_name, full_name
from assay.workspace.tables.task_options import CheckTask, ProfileTask
from assay.workspace.tables.task_tables import TaskTable, find_task_tables

if TYPE_CHECKING:  # Each kind of task loads only its own analysis.
    from assay.api.check import CheckResult
    from assay.api.keys import KeysResult
    from assay.api.profile import ProfileResult

Result = TypeVar("Result")
_STAGES = {"profile": 2, "check": 3, "keys": 2, "rules": 2}
"""How many stages of progress a table goes through at a time."""
_FAILURES_TOLD = 5


def run_task(task: PreparedTask, run: RunContext) -> RunOutcome:
    """The run succeeds if every table was analysed. Whether they passed their check is another matter."""
    reusing = reusing_connections() if task.kind == "rules" else contextlib.nullcontext()
    with read_context({"sample": task.sample, "seed": task.seed, **run.reading}) as context, reusing:
        analysis = _Analysis(task, run, context)
        result = analysis.result()
    failures = {name: pointing_to_settings(cause) for name, cause in analysis.failures.items()}
    for name, cause in failures.items():
        run.log(f"Could not analyse {name}: {cause}")
    if result is None or not result.tables:
        return RunOutcome("failed", _error(task, failures), unread=analysis.unread())
    rows = sum(table.rows for table in result.tables)
    run.log(f"Analysed {counted(rows, 'row')} in {counted(len(result.tables), 'table')}")
    return RunOutcome(
        status="failed" if failures else "succeeded",
        error=_error(task, failures) if failures else None,
        records=Records(rows, 0, sum(table.malformed.count for table in result.tables)),
        result=result.to_dict(),
        passed=analysis.passed,
        snapshots=analysis.entries(),
        unread=analysis.unread(),
        warnings=analysis.warnings,
    )


def _error(task: PreparedTask, failures: dict[str, str]) -> str:
    first = task.tables[0]
    if task.name == analysis_name(first) and list(failures) == [full_name(first)]:
        return failures[full_name(first)]  # The run's name says which table it is.
    lines = [f"{counted(len(failures), 'table')} could not be analysed."]
    lines += [f"{name}: {cause}" for name, cause in list(failures.items())[:_FAILURES_TOLD]]
    if len(failures) > _FAILURES_TOLD:
        lines.append("The run's log names the others.")
    if task.project:
        lines.append("`assay project unregister` takes a table out of its project.")
    elif task.name is None:
        lines.append("If a table is gone for good, take it out with `assay table remove`.")
    return "\n".join(lines)


class _Analysis:
    def __init__(self, task: PreparedTask, run: RunContext, context: ReadContext) -> None:
        self._task, self._run, self._context = task, run, context
        self.failures = Failures(task.failures)
        self.warnings: list[str] = []
        self.passed: bool | None = None
        self._tables = find_task_tables(task.tables, run.bounds, context, self.failures)
        self._entries: list[HistoryEntry] = []

    def result(self) -> "ProfileResult | CheckResult | KeysResult | None":
        if not self._tables:
            return None
        passes = 2 if self._task.kind == "keys" else 1
        self._run.meter.expect(passes * len(self._tables), _STAGES[self._task.kind])
        match self._task.kind:
            case "profile":
                return self._profile()
            case "keys":
                return self._keys()
        return self._check()

    def entries(self) -> list[HistoryEntry]:
        """Returns what the analysis adds to its tables' history."""
        parts: dict[TableRef, set[str | None]] = defaultdict(set)
        for table in self._tables:
            parts[table.ref].add(table.part)
        return [
            replace(entry, parts=frozenset(parts[TableRef(entry.table.source, entry.table.table)]))
            for entry in self._entries
        ]

    def unread(self) -> list[TableRef]:
        """Lists the tables that a check has left unchecked, wholly or in one of their parts."""
        if self._task.kind != "check":
            return []
        in_part = {table.ref for table in self._tables if table.name in self.failures}
        return [ref for ref in self._task.tables if ref in in_part or full_name(ref) in self.failures]

    def _lost_parts(self) -> list[str]:
        """Names the sheets that have rules of their own, and that their files no longer hold."""
        present = {table.place for table in self._tables}
        files = {table.ref for table in self._tables}
        return [
            full_name(TableRef(source, name), part)
            for source in sorted({ref.source for ref in files})
            for (name, part), settings in self._run.bounds.source(source).tables.items()
            if settings.rules
            and TableRef(source, name) in files
            and TablePart(source, name, part or None) not in present
        ]

    def _each(self, analyse: Callable[[TaskTable], Result]) -> Iterator[tuple[TaskTable, Result]]:
        """Yields each table with its result, and passes over those that fail."""
        for position, table in enumerate(self._tables):
            self._run.meter.begin_part(position)
            self._run.log(f"Reading {table.name}")
            with self.failures.noting(table.name):
                yield table, analyse(table)

    def _profile(self) -> "ProfileResult | None":
        from assay.api.profile import ProfileResult
        from assay.profiling.model import ProfileOptions
        from assay.profiling.run import profile_sources

        options = ProfileTask.model_validate(self._task.options)
        wanted = ProfileOptions(tuple(options.columns or ()), options.top, options.classes)
        named = {table.name: replace(table.found, name=table.name) for table in self._tables}
        if options.columns:  # each need only be in one of the tables
            profiles = [profile_sources(list(named.values()), self._context, wanted)]
        else:
            done = self._each(lambda table: profile_sources([named[table.name]], self._context, wanted))
            profiles = [profile for _, profile in done]
        results = [with_advice_reworded(result) for profile in profiles for result in profile.tables]
        places = {table.name: table.place for table in self._tables}
        self._entries = [
            profile_entry(places[each.name], each, has_all_columns=not options.columns) for each in results
        ]
        return ProfileResult(**vars(replace(profiles[-1], tables=results))) if results else None

    def _check(self) -> "CheckResult":
        from assay.api.check import CheckResult
        from assay.quality.check import CheckOptions, Subject, run_check, summarise, to_check
        from assay.quality.model import TableCheck
        from assay.workspace.tables.run_warnings import naming, warnings_of
        from assay.workspace.tables.task_rules import TaskRules

        task, context = self._task, self._context
        options = CheckOptions(rules_only=True)
        if task.kind == "check":
            asked = CheckTask.model_validate(task.options)
            # Nobody chose the profile before as a baseline, so drift from it must not fail the run.
            options = CheckOptions(min_score=asked.min_score, profile=asked.profile, drift_severity="warning")
        rules = TaskRules(self._tables, task.project, task.files, task.options.get("rules"))
        if not self.failures:  # else the table that an entry is for may be one that was not found
            others = task.other_tables
            rules.refuse_strays(others, lambda: find_task_tables(others, self._run.bounds, context, Failures()))
        subjects = {
            table: Subject(table.found, rules.for_table(table), task.baselines.get(table.place), name=table.name)
            for table in self._tables
        }
        if options.rules_only and not self.failures and not any(any(each.rules) for each in subjects.values()):
            raise AssayError("There are no rules for these tables, so the run would check nothing.")
        wanted = to_check(list(subjects.values()), options)
        self._tables = [table for table in self._tables if any(subjects[table] is each for each in wanted)]

        def check(table: TaskTable) -> TableCheck:
            siblings = rules.siblings(table) if any(subjects[table].rules) else []
            checked = run_check(replace(subjects[table], siblings=siblings), context, options)
            result = with_advice_reworded(checked.result)
            if checked.profile:
                self._entries.append(profile_entry(table.place, with_advice_reworded(checked.profile)))
            self._entries.append(check_entry(table.place, result, rules.origins(table)))
            return result

        results = [result for _, result in self._each(check)]
        self.warnings = warnings_of(results)
        if self._task.left_out:
            self.warnings.append(naming("Could not read, and so left out", self._task.left_out))
        if lost := self._lost_parts():
            self.warnings.append(naming("Rules were not tested, since their file no longer holds", lost))
        if not all(result.passed for result in results):
            self.passed = False
        elif not self.failures:
            self.passed = True
        baseline = "The profile before this run" if task.baselines else None
        verdict = summarise(wanted, results, context, options, baseline=baseline, is_complete=not self.failures)
        return CheckResult(**vars(verdict))

    def _keys(self) -> "KeysResult | None":
        from assay.api.keys import KeysResult
        from assay.relations.run import find_keys

        loaded = dict(self._each(lambda table: load(table.found, self._context)))
        if not loaded:
            return None
        context = replace(self._context, options=replace(self._context.options, sample=None))
        again = [self._again(table, each, position) for position, (table, each) in enumerate(loaded.items())]
        found = find_all(again, context)
        full = {each.name: table.name for each, table in zip(found, loaded, strict=True)}
        keys = find_keys(found, context, values=True, show_sensitive=False)
        parts = [replace(part, name=full[part.name]) for part in keys.tables]
        links = [replace(link, table=full[link.table], references=full[link.references]) for link in keys.foreign_keys]
        return KeysResult(**vars(replace(keys, tables=parts, foreign_keys=links)))

    def _again(self, table: TaskTable, loaded: Loaded, position: int) -> Found:
        """Offers a table that has been read already as if it had only been found."""

        def read(log: ReadLog) -> Table:
            self._run.meter.begin_part(len(self._tables) + position)
            vars(log).update(vars(loaded.log), sample=loaded.sample, unnamed=[])
            return loaded.table

        return Found(loaded.name, loaded.location, read, is_view=table.found.is_view)
