"""A table group's work, inside a run's process."""

import dataclasses
import math
from collections.abc import Sized
from pathlib import Path
from typing import Any

from assay.documents import parse_document
from assay.ingest import api
from assay.ingest.group import group_in
from assay.ingest.model import Copy, IngestResult, Status
from assay.progress import Progress
from assay.results import FORMAT, now, to_plain
from assay.runs import Records
from assay.workspace.groups import targets
from assay.workspace.groups.kinds import GroupRequest, GroupRollback, GroupSteps, GroupSuggestion, GroupVerification
from assay.workspace.runs.meter import Meter
from assay.workspace.runs.orders import RunContext, RunOutcome

_WITHOUT_SOURCE = {"merge", "switch", "expire"}
_READING_SHARE = 0.6
_SPANS = {
    "Reading": (0.0, _READING_SHARE),
    "Merging": (_READING_SHARE, 0.8),
    "Switching": (0.9, 1.0),
    **dict.fromkeys(["Verifying", "Expiring", "Exporting"], (0.0, 1.0)),
}
"""The part of a run's progress that each stage takes up, for the stages that count tables."""


def run_steps(request: GroupSteps, run: RunContext) -> RunOutcome:
    """Its verdict is the gate's: negative if a rule held the tables back, and positive if they were published."""
    copy = _copy(request, run, with_source=not _WITHOUT_SOURCE.issuperset(request.steps))
    if copy.group.rules:
        from assay.quality.rules.rule_set import RuleSet

        copy = dataclasses.replace(copy, rules=RuleSet.from_files(run.host.path(copy.group.rules)))
    progress = _progress(run.meter, request.tables or copy.group.tables)
    result = api.run(copy, request.steps, tables=request.tables, log=run.log, progress=progress)
    outcome = _written(result, api.status(copy))
    if result.breaches or (copy.group.rules and result.switch):
        return dataclasses.replace(outcome, passed=not result.breaches)
    return outcome


def roll_back(request: GroupRollback, run: RunContext) -> RunOutcome:
    copy = _copy(request, run, with_source=False)
    before = api.status(copy)
    result = api.rollback(copy, to=request.to, tables=request.tables, log=run.log)
    after = api.status(copy)
    switched = {table.name for table in result.tables if table.is_switched}

    def audited(status: Status) -> dict[str, object]:
        tables = [table for table in status.tables if table.name in switched]
        facts = {f"{fact}:{table.name}": getattr(table, fact) for table in tables for fact in ("rows", "as_of")}
        return {"switch": status.switch, **facts}

    return _written(result, after, rollback={"old": audited(before), "new": audited(after) | {"to": request.to}})


def verify(request: GroupVerification, run: RunContext) -> RunOutcome:
    """It succeeds if every table was compared, and passes if they all agree."""
    copy = _copy(request, run, with_source=True)
    progress = _progress(run.meter, request.tables or copy.group.tables)
    result = api.verify(copy, tables=request.tables, log=run.log, progress=progress)
    error = "\n".join(f"{table.name}: {table.error}" for table in result.tables if table.error)
    outcome = _outcome(to_plain(result), sum(table.source_rows for table in result.tables), error or None)
    do_all_agree = all(table.passed for table in result.tables if not table.error)
    return dataclasses.replace(outcome, passed=None if error and do_all_agree else do_all_agree)


def suggest(request: GroupSuggestion, run: RunContext) -> RunOutcome:
    from assay.api.context import read_context
    from assay.ingest.suggest import suggest_group

    location = targets.source_of(request.source, run.host, run.bounds)
    with read_context({"table": request.tables, **run.reading}) as context:
        text = suggest_group(request.name, request.source, location, context)
    return _outcome({"group": request.name, "text": text}, None, None)


def _copy(request: GroupRequest, run: RunContext, *, with_source: bool) -> Copy:
    group = group_in(parse_document(request.text.encode(), Path(request.file_name)))
    copy = targets.copy_of(group, request.target, run.host, run.bounds)
    if with_source:
        return dataclasses.replace(copy, source=targets.source_of(group.source, run.host, run.bounds))
    return copy


def _progress(meter: Meter, tables: Sized) -> Progress:
    """Reports tables as they are done, and the rows that are read too, so that one large table does not stand still."""
    meter.expect(1, math.ceil(len(tables) / _READING_SHARE))

    def report(stage: str, done: float, total: float | None) -> None:
        if stage in _SPANS and total:
            start, end = _SPANS[stage]
            meter.at_least(start + (end - start) * done / total)
        if stage.startswith("Reading "):
            meter(stage, done, total)
        else:
            meter(stage, 0, None)

    return report


def _written(result: IngestResult, status: Status, **more: object) -> RunOutcome:
    """Returns the outcome of a run that writes. Its `standing` is what lists show of the group from then on."""
    published = [table for table in status.tables if table.rows is not None]
    standing = {
        "rows": sum(table.rows or 0 for table in published) if published else None,
        "waiting_rows": sum(table.waiting_rows for table in status.tables),
        "as_of": min((table.as_of for table in published if table.as_of), default=None),
    }
    rows = sum(
        table.read or table.inserted + table.updated + table.deleted or table.expired or table.exported
        for table in result.tables
    )
    return _outcome({**to_plain(result), "standing": standing, **more}, rows, result.error)


def _outcome(fields: dict[str, Any], rows: int | None, error: str | None) -> RunOutcome:
    records = None if rows is None else Records(rows, 0, 0)
    return RunOutcome(
        "failed" if error else "succeeded", error, records, {"format": FORMAT, "created": now(), **fields}
    )
