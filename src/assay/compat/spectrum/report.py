"""The lines that `job execute` prints for scripts."""

from datetime import datetime

from assay.report.text import printable
from assay.runs import Records
from assay.workspace.runs.model import Run


def started_line(run: Run) -> str:
    return f"<{printable(run.name)}={run.id}>"


def report_line(run: Run, delimiter: str) -> str:
    """Returns the report's nine fields, of which the last is empty. A run that never started shows its end twice."""
    assert run.ended
    records = run.records or Records(0, 0, 0)
    times = _local(run.started or run.ended), _local(run.ended)
    fields = printable(run.name), run.id, run.status, *times, records.succeeded, records.failed, records.malformed, ""
    return delimiter.join(map(str, fields))


def _local(time: datetime) -> str:
    return f"{time.astimezone():%m/%d/%Y %H:%M:%S}"
