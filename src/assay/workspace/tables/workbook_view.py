"""An uploaded workbook, marked or mended, in its run's process."""

import base64
from pathlib import Path
from typing import Any

from assay.api.check import check
from assay.api.fix import fix
from assay.errors import AssayError
from assay.sources import ReadContext
from assay.workspace.runs.orders import RunContext
from assay.workspace.runs.view_limits import MOST_WORKBOOK_BYTES
from assay.workspace.tables.failures import Failures
from assay.workspace.tables.kinds import WorkbookView
from assay.workspace.tables.model import TableRef
from assay.workspace.tables.task_tables import find_task_tables
from assay.workspace.tables.uploads import UPLOADS


def workbook(view: WorkbookView, run: RunContext, context: ReadContext) -> dict[str, Any]:
    """Gives the file in base64, with the notes on it. Each sheet is read with its own settings and rules."""
    failures = Failures()
    sheets = find_task_tables([TableRef(UPLOADS, view.table)], run.bounds, context, failures)
    if failures:
        raise AssayError(*failures.values())
    source = sheets[0].found.xlsx
    if source is None:
        raise AssayError(f"{view.table} is no xlsx or xlsm workbook.")
    _check_size(source.path)
    target = context.engine.scratch_path(".xlsm" if view.table.lower().endswith(".xlsm") else ".xlsx")
    result = fix(source.path, target, **run.reading) if view.fixed else check(source.path, marked=target, **run.reading)
    _check_size(target)
    notes = [note for table in result.tables for note in table.notes]
    return {"base64": base64.b64encode(target.read_bytes()).decode(), "notes": notes}


def _check_size(path: Path) -> None:
    if path.stat().st_size > MOST_WORKBOOK_BYTES:
        raise AssayError(
            f"The workbook is larger than {MOST_WORKBOOK_BYTES >> 20} MB, which is the limit of its download. "
            "`assay check` and `assay fix` write it at any size."
        )
