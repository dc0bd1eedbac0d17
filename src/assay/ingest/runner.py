"""A run of a group: it takes the lock, finishes what a killed run left, takes the steps in turn, and tidies up."""

import contextlib
from collections.abc import Iterator, Sequence

from assay.errors import AssayError, import_extra
from assay.ingest.group import TableSpec
from assay.ingest.model import Copy, IngestResult, Log, Step, TableRun
from assay.ingest.status import unpublished_tables
from assay.ingest.steps import cleanup
from assay.ingest.steps.cdc import capture
from assay.ingest.steps.expire import expire
from assay.ingest.steps.merge import merge
from assay.ingest.steps.rollback import roll_back
from assay.ingest.steps.switch import complete_switch, switch
from assay.ingest.steps.table_capture import TableCapture
from assay.ingest.work import GroupWork, open_group
from assay.progress import Progress, silent

_MOST_NAMED = 5
"""How many stopped tables, and how many broken rules, a run's error names."""


def run_steps(
    copy: Copy, steps: Sequence[Step], tables: Sequence[str], log: Log, progress: Progress, wait: float
) -> IngestResult:
    specs = copy.group.pick(tables, steps)
    result = None
    try:
        with _run(copy, log, progress, wait) as work:
            result = work.result
            result.steps = list(steps)
            for step in steps:
                _take(work, step, specs)
    except AssayError as error:
        if not (result and result.switch):
            raise
        result.error = f"Switch {result.switch} is published, and then the run failed. {error}"
    if set(steps) == {"export"}:
        specs = [spec for spec in specs if spec.export]
    picked = {spec.name for spec in specs}
    result.tables = [table for table in result.tables if table.name in picked or _is_touched(table)]
    return result


def run_rollback(copy: Copy, to: int | None, tables: Sequence[str], log: Log, wait: float) -> IngestResult:
    specs = copy.group.pick(tables)
    with _run(copy, log, silent, wait) as work:
        roll_back(work, specs, to)
    return work.result


def _is_touched(table: TableRun) -> bool:
    return table != TableRun(table.name, rows=table.rows)


def _take(work: GroupWork, step: Step, specs: Sequence[TableSpec]) -> None:
    match step:
        case "cdc":
            capture(work, specs, TableCapture.changes)
        case "merge":
            merge(work)
        case "switch":
            switch(work)
        case "recrawl-metadata":
            capture(work, specs, TableCapture.columns_only, is_capturing=False)
        case "recrawl-data":
            capture(work, specs, TableCapture.anew)
            merge(work)
            switch(work)
        case "expire":
            expire(work, specs)
        case "export":
            from assay.ingest.steps.export import export

            export(work, specs)


@contextlib.contextmanager
def _run(copy: Copy, log: Log, progress: Progress, wait: float) -> Iterator[GroupWork]:
    import_extra("deltalake", "delta", "Ingestion")
    with open_group(copy, log, progress, wait) as work:
        if work.state.unshown:
            log(f"Completing switch {work.state.switch}, which was interrupted.")
            complete_switch(work)
        if work.state.is_running:  # The last run did not tidy up, and runs that keep failing must not fill the disk.
            cleanup.vacuum(work)
        work.state.is_running = True
        work.commit()  # This claims the target, and shuts out a run that has lost the lock.
        try:
            yield work
        finally:
            work.result.unpublished = unpublished_tables(copy, work.state)
            for spec in copy.group.tables:
                published = work.table(spec).published
                work.counts(spec).rows = published.data.rows if published else None
        present = cleanup.vacuum(work)
        cleanup.check_published(work, present)
        work.state.is_running = False
        work.commit()
    work.result.error = _failure(work.result)


def _failure(result: IngestResult) -> str | None:
    lines = _first_few([f"{table.name} is stopped. {table.error}" for table in result.tables if table.error])
    if result.breaches:
        lines.append("The gate refused the switch, so readers keep the last good version of every table.")
        lines += _first_few([f"{breach.table} breaks {breach.rule!r}: {breach.detail}" for breach in result.breaches])
        lines.append("Mend the source or the rules, and run the group again.")
    return "\n".join(lines) or None


def _first_few(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_NAMED:
        return lines
    return [*lines[:_MOST_NAMED], f"The log has {len(lines) - _MOST_NAMED:,} more."]
