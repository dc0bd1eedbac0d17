"""Finds stored results. They were masked before they were stored."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer.markup import element
from assay.compat.information_analyzer.status import run_time
from assay.compat.information_analyzer.tasks import is_planned, run_name
from assay.workspace.connect import every
from assay.workspace.interface import Workspace
from assay.workspace.runs.model import Run, RunStatus
from assay.workspace.tables.model import TableRef, Task
from assay.workspace.tables.names import full_name

Part = dict[str, Any]
"""A piece of a result's JSON."""


@dataclass(frozen=True)
class ColumnResult:
    run: Run
    task: Task | None
    sheet: str | None
    table: Part
    column: Part


def analyses(workspace: Workspace, table: TableRef, kind: str) -> Iterator[tuple[int, dict[str | None, Part]]]:
    """Yields each run's id and results, newest first. A check of rules alone has no score, and is left out."""
    history = every(workspace.table_history, "id", "before", source=table.source, table=table.table)
    wanted = (each for each in history if each.kind == kind and (kind == "profile" or each.score is not None))
    for run, snapshots in itertools.groupby(wanted, lambda each: each.run):
        yield run, by_sheet(table, [workspace.snapshot_result(each.id) for each in snapshots][::-1])


def by_sheet(table: TableRef, parts: list[Part]) -> dict[str | None, Part]:
    """Keys a file's results by sheet, if it holds several tables. A single result has the key None."""
    return {part["name"].removeprefix(f"{full_name(table)}.") if len(parts) > 1 else None: part for part in parts}


def runs_of(
    workspace: Workspace, project: str, task_type: str, name: str = "", status: RunStatus | None = None
) -> Iterator[tuple[Run, Task]]:
    """Yields the runs of one type of task, or of the rule or metric with this name, newest first."""
    title = run_name(project, task_type, name)
    runs = every(workspace.list_runs, "id", "before", status=status, name=title, project=project)
    return ((run, task) for run in runs if (task := workspace.get_task(run.id)) and is_planned(task, task_type, name))


def latest_columns(workspace: Workspace, table: TableRef) -> list[ColumnResult]:
    """Returns the columns of the last profile of the whole table, updated by any later profiles of single columns."""
    newer: dict[object, ColumnResult] = {}
    for run_id, parts in analyses(workspace, table, "profile"):
        run = workspace.get_run(run_id)
        task = workspace.get_task(run_id)
        found: dict[object, ColumnResult] = {
            (sheet, column["name"]): ColumnResult(run, task, sheet, part, column)
            for sheet, part in parts.items()
            for column in part["columns"]
        }
        newer = found | newer
        if not (task and task.options.get("columns")):
            break
    return list(newer.values())


def runtime_meta_data(run: Run, table: Part) -> Element:
    return element(
        "RuntimeMetaData",
        analysisDate=run.ended,
        runTime=run_time(run),
        sampleUsed=table["sample"] is not None,
        malformedRows=table["malformed"]["count"] or None,
    )


def percent(part: int, whole: int) -> float:
    return 100 * part / whole if whole else 0.0
