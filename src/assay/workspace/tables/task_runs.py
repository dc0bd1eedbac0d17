"""An analysis of a project's tables as a run.

A table is analysed under its own short name, which the search for links goes by, and reported under its full one.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from assay.api.reading import Reading, read_context
from assay.api.result import Report
from assay.engine import Table
from assay.errors import AssayError
from assay.jobs.host import Host
from assay.report.text import counted
from assay.results import now, to_plain, version
from assay.runs import Records
from assay.sources import Found, Loaded, ReadContext, find_all, load
from assay.sources.model import ReadLog
from assay.workspace.places.bounds import Bounds
from assay.workspace.runs.orders import Outcome, RunContext
from assay.workspace.tables.kinds import snapshot
from assay.workspace.tables.model import TableRef, Task
from assay.workspace.tables.names import full_name
from assay.workspace.tables.task_options import ProfileTask
from assay.workspace.tables.task_tables import Failures, TaskTable, find_task_tables

Result = TypeVar("Result")
_STAGES = {"profile": 2, "check": 3, "keys": 2, "rules": 2}
"""How many stages of progress a table goes through at a time."""
_FAILURES_TOLD = 5


def run_task(task: Task, run: RunContext) -> Outcome:
    """It succeeds if every table was analysed. The verdict of a check is in its result."""
    failures, bounds = Failures(), run.bounds
    reading: Reading = {"sample": task.sample, "seed": task.seed, **run.reading}
    with read_context(reading) as context:
        tables = find_task_tables(task.tables, bounds, context, failures)
        analysis = _Analysis(task, tables, context, run, failures)
        result = analysis.result(bounds, run.host) if tables else None
    for name, cause in failures.items():
        run.log(f"Could not analyse {name}: {cause}")
    if result is None or not (plain := result.to_dict())["tables"]:
        raise AssayError(_told(task, failures))
    parts, kind = plain["tables"], "profile" if task.kind == "profile" else "check"
    rows, malformed = sum(part["rows"] for part in parts), sum(part["malformed"]["count"] for part in parts)
    run.log(f"Analysed {counted(rows, 'row')} in {counted(len(parts), 'table')}")
    named = {table.name: table for table in tables}
    kept = [] if task.kind == "keys" else [(named[part["name"]], part) for part in parts]
    snapshots = [*analysis.profiles, *(snapshot(table.ref, kind, part, table.part) for table, part in kept)]
    error = _told(task, failures) if failures else None
    passed = all(part["passed"] for part in parts) if task.kind in ("check", "rules") else None
    if passed and failures:  # the tables that could not be analysed have no verdict
        passed = None
    return Outcome("failed" if failures else "succeeded", error, Records(rows, 0, malformed), plain, passed, snapshots)


def _told(task: Task, failures: Failures) -> str:
    if "survey" in task.options and list(failures) == [full_name(task.tables[0])]:  # the run is named after it
        return next(iter(failures.values()))
    lines = [f"{name}: {cause}" for name, cause in list(failures.items())[:_FAILURES_TOLD]]
    more = ["The run's log names the others."] if len(failures) > _FAILURES_TOLD else []
    advice = [] if "no_project" in task.options else ["`assay project unregister` takes a table out of its project."]
    return "\n".join([f"{counted(len(failures), 'table')} could not be analysed.", *lines, *more, *advice])


@dataclass(frozen=True)
class _Analysis:
    task: Task
    tables: list[TaskTable]
    context: ReadContext
    run: RunContext
    failures: Failures
    profiles: list[dict[str, Any]] = field(default_factory=list)
    """The snapshots that a check with the option `survey` makes besides its own."""

    def result(self, bounds: Bounds, host: Host) -> Report | None:
        self.run.meter.expect(len(self.tables) * (2 if self.task.kind == "keys" else 1), _STAGES[self.task.kind])
        if self.task.kind == "profile":
            return self._profile()
        return self._keys() if self.task.kind == "keys" else self._check(bounds, host)

    def _each(self, analyse: Callable[[TaskTable], Result]) -> Iterator[tuple[TaskTable, Result]]:
        for position, table in enumerate(self.tables):
            self.run.meter.begin_part(position)
            self.run.log(f"Reading {table.name}")
            with self.failures.noting(table.name):
                yield table, analyse(table)

    def _profile(self) -> Report | None:
        from assay.api.profile import ProfileResult
        from assay.profiling.model import ProfileOptions
        from assay.profiling.run import profile_sources

        options = ProfileTask.model_validate(self.task.options)
        wanted = ProfileOptions(tuple(options.columns or ()), options.top, options.classes)
        if options.columns:  # each need only be in one of the tables
            named = [replace(table.found, name=table.name) for table in self.tables]
            return ProfileResult(**vars(profile_sources(named, self.context, wanted)))
        done = list(self._each(lambda table: profile_sources([table.found], self.context, wanted)))
        parts = [replace(profile.tables[0], name=table.name) for table, profile in done]
        return ProfileResult(**vars(replace(done[-1][1], tables=parts))) if done else None

    def _check(self, bounds: Bounds, host: Host) -> Report:
        from assay.api.check import CheckResult
        from assay.quality.check import CheckOptions, check_table
        from assay.quality.model import TableCheck
        from assay.workspace.tables.surveys import survey
        from assay.workspace.tables.task_rules import TaskRules

        given, context, rules = self.task.options, self.context, None
        options = CheckOptions(self.task.kind == "rules", given.get("min_score"))
        if options.rules_only:
            rules = TaskRules({name: host.path(name) for name in given["files"]}, self.tables)
            others = [TableRef(*each) for each in given["other_tables"]]
            if not self.failures:  # else the table that an entry is for may be one that was not found
                rules.refuse_strays(others, lambda: find_task_tables(others, bounds, context, Failures()))
        parents = functools.cache(lambda source: rules.parents(source) if rules else [])

        def check(table: TaskTable) -> TableCheck:
            if "survey" in given:
                profile, checked = survey(table, given["survey"], [each.found for each in self.tables], context)
                plain = to_plain(replace(profile, name=table.name))
                self.profiles.append(snapshot(table.ref, "profile", plain, table.part))
                return checked
            own = rules.for_table(table) if rules else None
            loaded = load(table.found, context, None if own is None else own.validate)
            return check_table(loaded, context, options, own, siblings=parents(table.ref.source)).result

        parts = [replace(part, name=table.name) for table, part in self._each(check)]
        return CheckResult(
            engine=context.engine.name,
            created=now(),
            version=version(),
            passed=not self.failures and all(part.passed for part in parts),
            values_shown=options.values,
            rules_file=rules.file if rules else None,
            baseline="The profile before this run" if given.get("survey", {}).get("baselines") else None,
            min_score=options.min_score,
            tables=parts,
        )

    def _keys(self) -> Report | None:
        from assay.api.keys import KeysResult
        from assay.relations.run import find_keys

        if not (loaded := dict(self._each(lambda table: load(table.found, self.context)))):
            return None
        context = replace(self.context, options=replace(self.context.options, sample=None))
        found = find_all([self._again(each, position) for position, each in enumerate(loaded.values())], context)
        full = {each.name: table.name for each, table in zip(found, loaded, strict=True)}
        keys = find_keys(found, context, values=True, show_sensitive=False)
        parts = [replace(part, name=full[part.name]) for part in keys.tables]
        links = [replace(link, table=full[link.table], references=full[link.references]) for link in keys.foreign_keys]
        return KeysResult(**vars(replace(keys, tables=parts, foreign_keys=links)))

    def _again(self, loaded: Loaded, position: int) -> Found:
        def read(log: ReadLog) -> Table:
            self.run.meter.begin_part(len(self.tables) + position)
            vars(log).update(vars(loaded.log), sample=loaded.sample, unnamed=[])
            return loaded.table

        return Found(loaded.name, loaded.location, read)
