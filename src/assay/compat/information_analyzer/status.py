"""Reports a run as the vendor's task execution, and cancels one."""

import re
import uuid
from datetime import UTC, datetime
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer.markup import element
from assay.errors import AssayError
from assay.workspace.interface import Workspace
from assay.workspace.runs.model import Run

_WORDS = {"queued": "running", "succeeded": "successful"}


def analysis_status(workspace: Workspace, schedule_id: str) -> Element:
    run = workspace.get_run(_run_id(schedule_id))
    status, cause = outcome_of(workspace, run)
    time = milliseconds(run.submitted, run.ended or datetime.now(UTC))
    job = element("Job", element("JobLog", cause), executionTime=run_time(run), name=run.name, status=status)
    execution = element(
        "TaskExecution",
        element("Jobs", None if status in ("running", "cancelled") else job),
        executionDate=run.submitted,
        executionId=f"{run.id}-{uuid.uuid5(uuid.NAMESPACE_OID, f'{run.id} {run.submitted.isoformat()}')}",
        executionTime=time,
        progress=run.progress if status == "running" else None,
        status=status,
    )
    return element("TaskExecutionSchedule", execution, scheduleId=run.id)


def cancel_task(workspace: Workspace, schedule_id: str) -> None:
    workspace.cancel_run(_run_id(schedule_id))


def outcome_of(workspace: Workspace, run: Run) -> tuple[str, str | None]:
    """Returns the vendor's status and the cause of a failure. A rule that could not be evaluated is a failure."""
    if run.kind == "rules" and run.status == "succeeded":
        for table in workspace.run_result(run.id)["tables"]:
            for rule in table["rules"]:
                if rule["failed"] is None:
                    return "failed", f"{rule['name']}: {rule['message']}"
    return _WORDS.get(run.status, run.status), run.error


def run_time(run: Run) -> int:
    return milliseconds(run.started, run.ended) if run.started and run.ended else 0


def milliseconds(start: datetime, end: datetime) -> int:
    return max(0, round((end - start).total_seconds() * 1000))


def _run_id(schedule_id: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", schedule_id.strip()):
        raise AssayError(f"There is no task {schedule_id!r}. Give a ScheduledTaskId, as -runTasks prints it.")
    return int(schedule_id)
