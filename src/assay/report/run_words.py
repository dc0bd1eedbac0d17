"""Phrases about a job's run, which its reports share."""

from assay.phrases import counted
from assay.report.run_model import JobRun
from assay.report.text import number, visible
from assay.runs import Cell
from assay.sources.model import Described


def verdict(run: JobRun) -> str:
    if not run.results:
        return "The job is valid. Nothing was run."
    parts = [f"{counted(run.records.succeeded, 'row')} went through"]
    if run.records.failed:
        parts.append(f"{run.records.failed:,} rejected")
    if run.records.malformed:
        parts.append(f"{run.records.malformed:,} malformed")
    return ", ".join(parts) + ("." if run.status == "succeeded" else ". A check failed, so no data was written.")


def rows_read(source: Described) -> str:
    return f"{counted(source.rows, 'row')} read"


def cell(value: Cell) -> str:
    if value is None:
        return "–"
    if isinstance(value, str):
        return visible(value)
    return f"{value:,}" if isinstance(value, int) else number(value)
