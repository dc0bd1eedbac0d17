"""A run: the lock, the steps in turn, and the tidying after them."""

import contextlib
from collections.abc import Iterator, Sequence

from assay.errors import AssayError, import_extra
from assay.ingest import switching
from assay.ingest.api import Log
from assay.ingest.capturing import capture
from assay.ingest.group import TableSpec
from assay.ingest.merging import merge
from assay.ingest.model import Copy, RunResult, Step, TableRun
from assay.ingest.table_capture import TableCapture
from assay.ingest.work import Work, writing
from assay.progress import Progress, silent

_MOST_NAMED = 5


def run_steps(
    copy: Copy, steps: Sequence[Step], tables: Sequence[str], log: Log, progress: Progress, wait: float
) -> RunResult:
    specs = copy.group.pick(tables, steps)
    result = None
    try:
        with _run(copy, log, progress, wait) as work:
            result, work.result.steps = work.result, list(steps)
            for step in steps:
                _take(work, step, specs)
    except AssayError as error:
        if not (result and result.switch):
            raise
        result.error = f"Switch {result.switch} is published, and then the run failed. {error}"
    picked = {spec.name for spec in specs if set(steps) != {"export"} or spec.export}
    work.result.tables = [each for each in work.result.tables if each.name in picked or _is_touched(each)]
    return work.result


def _is_touched(table: TableRun) -> bool:
    return table != TableRun(table.name, rows=table.rows)


def roll_back(copy: Copy, to: int | None, tables: Sequence[str], log: Log, wait: float) -> RunResult:
    specs = copy.group.pick(tables)
    with _run(copy, log, silent, wait) as work:
        switching.roll_back(work, specs, to)
    return work.result


def _take(work: Work, step: Step, specs: Sequence[TableSpec]) -> None:
    match step:
        case "cdc":
            capture(work, specs, TableCapture.changes)
        case "merge":
            merge(work)
        case "switch":
            switching.switch(work)
        case "recrawl-metadata":
            capture(work, specs, TableCapture.columns_only, is_capturing=False)
        case "recrawl-data":
            capture(work, specs, TableCapture.anew)
            merge(work)
            switching.switch(work)
        case "expire":
            from assay.ingest.expiring import expire

            expire(work, specs)
        case "export":
            from assay.ingest.exporting import export

            export(work, specs)


@contextlib.contextmanager
def _run(copy: Copy, log: Log, progress: Progress, wait: float) -> Iterator[Work]:
    import_extra("deltalake", "delta", "Ingestion")
    with writing(copy, log, progress, wait) as work:
        if work.state.unshown:
            log(f"Completing switch {work.state.switch}, which was interrupted.")
            switching.complete(work)
        if work.state.is_running:  # so that runs which keep failing do not fill the disk
            switching.vacuum(work)
        work.state.is_running = True
        work.commit()  # it claims the target, and shuts out a run that has lost the lock
        try:
            yield work
        finally:
            for spec in copy.group.tables:
                published = work.table(spec).published
                work.counts(spec).rows = published.data.rows if published else None
        switching.review(work, switching.vacuum(work))
        work.state.is_running = False
        work.commit()
    work.result.error = _failure(work.result)


def _failure(result: RunResult) -> str | None:
    stopped = [f"{table.name} is stopped. {table.error}" for table in result.tables if table.error]
    broken = [f"{breach.table} breaks {breach.rule!r}: {breach.detail}" for breach in result.breaches]
    parts = _some(stopped)
    if broken:
        parts += ["The gate refused the switch, so readers keep the last good version of every table.", *_some(broken)]
        parts += ["Mend the source or the rules, and run the group again."]
    return "\n".join(parts) or None


def _some(lines: list[str]) -> list[str]:
    others = len(lines) - _MOST_NAMED
    return lines[:_MOST_NAMED] + [f"The log has {others:,} more."] * (others > 0)
