"""An analysis of a project's tables as a run."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

from assay.api.reading import read_context
from assay.api.result import Report
from assay.engine import Table
from assay.errors import AssayError, unknown_name
from assay.jobs.host import Host
from assay.report.text import counted
from assay.sources import Found, ReadContext, find_all
from assay.sources.locate import find_tables
from assay.sources.model import ReadLog, Stream
from assay.workspace.model import TableRef, Task
from assay.workspace.orders import RULES_FILE, Bounds, Outcome, Reporter, page_of, snapshot
from assay.workspace.task_options import CheckTask, ProfileTask, RulesTask, options_of

_STAGES = {"profile": 2, "check": 3, "keys": 3, "rules": 2}
"""How many stages of progress each table goes through."""


def run_task(task: Task, bounds: Bounds, host: Host, reporter: Reporter) -> Outcome:
    """It succeeds if the analysis ran. The verdict of a check is in its result."""
    with read_context({"sample": task.sample, "seed": task.seed, "progress": reporter.meter}) as context:
        refs, found = zip(*_find(task.tables, bounds, context), strict=True)
        reporter.meter.expect(len(found), _STAGES[task.kind])
        tables = [_watched(each, part, reporter) for part, each in enumerate(find_all(found, context))]
        result = _analyse(task, tables, host, context)
    plain, ref_of = result.to_dict(), {each.name: ref for each, ref in zip(tables, refs, strict=True)}
    parts, kind = plain["tables"], "profile" if task.kind == "profile" else "check"
    rows, malformed = sum(part["rows"] for part in parts), sum(part["malformed"]["count"] for part in parts)
    reporter.log(f"Analysed {counted(rows, 'row')} in {counted(len(parts), 'table')}")
    snapshots = [snapshot(ref_of[part["name"]], kind, part) for part in parts]
    records = {"succeeded": rows, "failed": 0, "malformed": malformed}
    return Outcome("succeeded", None, records, plain, page_of(result), [] if task.kind == "keys" else snapshots)


def _find(refs: Sequence[TableRef], bounds: Bounds, context: ReadContext) -> Iterator[tuple[TableRef, Found]]:
    """Each database's catalog is read once."""
    catalogs: dict[str, dict[str, Found]] = {}
    for ref in dict.fromkeys(refs):
        if ref.source in bounds.folders:
            path = Path(bounds.folders[ref.source], ref.table)
            if not path.exists():  # else its name would be taken for a pattern
                raise AssayError(f"There is no file {ref.table} in the source {ref.source!r} any more.")
            yield from ((ref, found) for found in find_tables(path, context))
            continue
        if ref.source not in catalogs:
            if ref.source not in bounds.databases:
                raise AssayError(bounds.refused.get(ref.source, f"The source {ref.source!r} has been removed."))
            names = tuple(each.table for each in refs if each.source == ref.source)
            picking = dataclasses.replace(context, options=dataclasses.replace(context.options, tables=names))
            catalogs[ref.source] = {found.name: found for found in find_tables(bounds.databases[ref.source], picking)}
        if ref.table not in catalogs[ref.source]:
            raise unknown_name("table", ref.table, catalogs[ref.source], where=ref.source)
        yield ref, catalogs[ref.source][ref.table]


def _watched(found: Found, part: int, reporter: Reporter) -> Found:
    def read(log: ReadLog) -> Stream | Table:
        reporter.meter.begin_part(part)
        reporter.log(f"Reading {found.name}")
        return found.read(log)

    return dataclasses.replace(found, read=read)


def _analyse(task: Task, tables: Sequence[Found], host: Host, context: ReadContext) -> Report:
    match options := options_of(task):
        case ProfileTask():
            from assay.api.profile import ProfileResult
            from assay.profiling.model import ProfileOptions
            from assay.profiling.run import profile_sources

            wanted = ProfileOptions(tuple(options.columns or ()), options.top, options.classes)
            return ProfileResult(**vars(profile_sources(tables, context, wanted)))
        case CheckTask() | RulesTask():
            from assay.api.check import Checker
            from assay.quality.check import CheckOptions

            if isinstance(options, CheckTask):
                return Checker(CheckOptions(False, options.min_score), None, None).check(tables, context)[0]
            return Checker(CheckOptions(True), host.path(RULES_FILE), None).check(tables, context)[0]
        case _:
            from assay.api.keys import KeysResult
            from assay.relations.run import find_keys

            return KeysResult(**vars(find_keys(tables, context, values=True, show_sensitive=False)))
