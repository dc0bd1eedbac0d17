"""A group's work as a row of the queue."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from assay.ingest.model import CYCLE
from assay.workspace.groups.turns import KIND
from assay.workspace.runs import queue
from assay.workspace.runs.orders import Errand
from assay.workspace.runs.requests import run_row
from assay.workspace.store.schema.groups import group_runs, groups

WHOLE = "ingest"
"""The name of cdc, merge and switch in turn."""
SCHEDULED = ("cdc", "merge", "switch", WHOLE, "expire", "export")
"""Those that fall due together run in this order."""


def folder_of(file_name: str) -> Path | None:
    return Path(file_name).parent if Path(file_name).is_absolute() else None


def steps_of(scheduled: str) -> list[str]:
    return list(CYCLE) if scheduled == WHOLE else [scheduled]


def enqueue(
    connection: sa.Connection, group: Any, action: str, given: dict[str, Any], user: str, *, is_local: bool, **more: Any
) -> sa.Row[Any]:
    """With the group as it is now. The transaction is exclusive, so that runs become visible in the order of their ids.

    `action` is `run`, `verify` or `rollback`, and `given` holds its arguments. `more` are further columns of the run.
    """
    stored = {"text": group.text, "file_name": group.file_name, "target": group.target}
    start = folder_of(group.file_name)
    errand = Errand(KIND, {"action": action, "group": stored, **given}, group.files, str(start) if start else None)
    steps = given.get("steps", [action])
    name = f"{group.name}/{WHOLE if tuple(steps) == CYCLE else '+'.join(steps)}"
    row = run_row(name, errand, user, is_confined=not (is_local and group.is_local)) | more
    (run,) = queue.enqueue(connection, [row], is_local=is_local)
    if writes := action != "verify":
        connection.execute(groups.update().filter_by(name=group.name).values(last_run=run.id))
    connection.execute(group_runs.insert().values(run=run.id, group=group.name, writes=writes))
    return run
