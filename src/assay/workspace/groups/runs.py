"""A group's work, inside a run's process."""

import dataclasses
import math
from collections.abc import Sized
from pathlib import Path
from typing import Any

from assay.documents import parse_document
from assay.ingest import api
from assay.ingest.group import group_in
from assay.ingest.model import Copy, RunResult, Status
from assay.progress import Progress
from assay.report import ingest_html
from assay.results import FORMAT, now, to_plain
from assay.workspace.groups import places
from assay.workspace.runs.confinement import Unconfined
from assay.workspace.runs.meter import Meter
from assay.workspace.runs.model import RunStatus
from assay.workspace.runs.orders import Errand, Order, Outcome, Reporter

_WITHOUT_SOURCE = {"merge", "switch", "expire"}
_SPANS = {
    "Reading": (0.0, 0.6),
    "Merging": (0.6, 0.8),
    "Switching": (0.9, 1.0),
    **dict.fromkeys(["Verifying", "Expiring", "Exporting"], (0.0, 1.0)),
}
"""Of a run's progress, for the stages that count tables."""


def run(errand: Errand, order: Order, host: Unconfined, reporter: Reporter) -> Outcome:
    given = errand.arguments
    if given["action"] == "suggest":
        return _suggest(given, order, host, reporter)
    stored = given["group"]
    group = group_in(parse_document(stored["text"].encode(), Path(stored["file_name"])))
    copy = places.copy_of(group, stored["target"], host, order.bounds)
    if given["action"] == "rollback":
        return _roll_back(copy, given, reporter)
    steps = given.get("steps", ["verify"])
    if not _WITHOUT_SOURCE.issuperset(steps):
        copy = dataclasses.replace(copy, source=places.source_of(group.source, host, order.bounds))
    if given["action"] == "verify":
        return _verify(copy, given, reporter)
    if group.rules:
        from assay.quality.rules.rule_set import load_rules

        copy = dataclasses.replace(copy, rules=load_rules(host.path(group.rules)))
    progress = _progress(reporter.meter, given["tables"] or group.tables)
    result = api.run(copy, steps, tables=given["tables"], log=reporter.log, progress=progress)
    return _written(result, api.status(copy))


def _progress(meter: Meter, tables: Sized) -> Progress:
    """Each table's rows count too, so that one large table does not stand still."""
    meter.expect(1, math.ceil(len(tables) / _SPANS["Reading"][1]))

    def report(stage: str, done: float, total: float | None) -> None:
        if stage in _SPANS and total:
            start, end = _SPANS[stage]
            meter.at_least(start + (end - start) * done / total)
        meter(stage, *((done, total) if stage.startswith("Reading ") else (0, None)))

    return report


def _roll_back(copy: Copy, given: dict[str, Any], reporter: Reporter) -> Outcome:
    before = api.status(copy)
    result = api.rollback(copy, to=given["to"], tables=given["tables"], log=reporter.log)
    after, switched = api.status(copy), {table.name for table in result.tables if table.is_switched}

    def audited(status: Status) -> dict[str, object]:
        tables = [table for table in status.tables if table.name in switched]
        facts = {f"{fact}:{table.name}": getattr(table, fact) for table in tables for fact in ("rows", "as_of")}
        return {"switch": status.switch, **facts}

    return _written(result, after, rollback={"old": audited(before), "new": audited(after) | {"to": given["to"]}})


def _verify(copy: Copy, given: dict[str, Any], reporter: Reporter) -> Outcome:
    """It succeeds if every table was compared. The verdict is in its result."""
    progress = _progress(reporter.meter, given["tables"] or copy.group.tables)
    result = api.verify(copy, tables=given["tables"], log=reporter.log, progress=progress)
    error = "\n".join(f"{table.name}: {table.error}" for table in result.tables if table.error)
    return _outcome(to_plain(result), sum(table.source_rows for table in result.tables), error or None)


def _suggest(given: dict[str, Any], order: Order, host: Unconfined, reporter: Reporter) -> Outcome:
    from assay.api.reading import read_context
    from assay.ingest.suggest import suggest_group

    location = places.source_of(given["source"], host, order.bounds)
    with read_context({"table": given["tables"], **order.reading(reporter)}) as context:
        text = suggest_group(given["name"], given["source"], location, context)
    return _outcome({"group": given["name"], "text": text}, None, None)


def _written(result: RunResult, status: Status, **more: object) -> Outcome:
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


def _outcome(fields: dict[str, Any], rows: int | None, error: str | None) -> Outcome:
    result = {"format": FORMAT, "created": now(), **fields}
    status: RunStatus = "failed" if error else "succeeded"
    records = None if rows is None else {"succeeded": rows, "failed": 0, "malformed": 0}
    return Outcome(status, error, records, result, ingest_html.render(result))
