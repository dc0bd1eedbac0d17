"""Everything that can be done with a group.

Each function imports the code that it needs, so that `status` starts quickly. Bad input, a source that fails and a
target that another run holds raise `AssayError`. An empty `tables` means all of the group's tables.
"""

from collections.abc import Sequence

from assay.ingest.model import CYCLE, Backlog, Copy, IngestResult, Log, Status, Step, Switch, Verification
from assay.progress import Progress, silent

WAIT_SECONDS = 3_600


def unlogged(line: str) -> None:
    """The log of a run that nobody reads."""


def run(
    copy: Copy,
    steps: Sequence[Step] = CYCLE,
    *,
    tables: Sequence[str] = (),
    log: Log = unlogged,
    progress: Progress = silent,
    wait: float = WAIT_SECONDS,
) -> IngestResult:
    """Takes the steps in turn, after waiting up to `wait` seconds for another run of the group to end.

    A stopped table, a refusal by the gate and whatever fails after a switch do not raise: they set the result's
    `error`. `recrawl-data` also merges and switches. `tables` limits what is read, expired or exported; merge and
    switch always take the whole group.
    `reach.supervisor.before_publishing` is called before readers can see anything new.
    """
    from assay.ingest.runner import run_steps

    return run_steps(copy, steps, tables, log, progress, wait)


def status(copy: Copy) -> Status:
    """Returns how the group stands. It reads only the state file, so it needs no source and waits for no run."""
    from assay.ingest.status import status_of

    return status_of(copy)


def switches(copy: Copy) -> list[Switch]:
    """Returns the switches that a table can be rolled back to, newest first. It reads only the state file."""
    from assay.ingest.status import switches_of

    return switches_of(copy)


def rollback(
    copy: Copy, *, to: int | None = None, tables: Sequence[str] = (), log: Log = unlogged, wait: float = WAIT_SECONDS
) -> IngestResult:
    """Publishes the tables as they were just after switch `to`, with their cursors, and drops their waiting changes.

    Without `to`, it undoes the latest switch that changed any of them. It is itself a switch, and passes no gate.
    """
    from assay.ingest.runner import run_rollback

    return run_rollback(copy, to, tables, log, wait)


def verify(copy: Copy, *, tables: Sequence[str] = (), log: Log = unlogged, progress: Progress = silent) -> Verification:
    """Compares the published tables with one snapshot of the source. It writes nothing, and waits for no run."""
    from assay.ingest.steps.verify import verify_group

    return verify_group(copy, tables, log, progress)


def backlog(copy: Copy) -> Backlog | None:
    """Asks the source how much log it keeps for the group. Returns None if no table is in mode log."""
    from assay.ingest.group_source import source_of

    if not any(table.mode == "log" for table in copy.group.tables):
        return None
    with source_of(copy) as source:
        return source.backlog()


def release(copy: Copy) -> bool:
    """Drops the group's replication slot, and says whether it had one. A later cdc starts anew, and loses nothing."""
    from assay.ingest.group_source import source_of

    with source_of(copy) as source:
        return source.release()
