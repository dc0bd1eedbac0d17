"""A group's status and its list of switches. Both come from the state file alone."""

from datetime import UTC, datetime

from assay.ingest.group import TableSpec
from assay.ingest.model import Copy, Stage, Status, Switch, TableStatus
from assay.ingest.state import CopiedTable, State, load_state
from assay.ingest.storage import storage_at


def status_of(copy: Copy) -> Status:
    state = _state(copy)
    tables = [_table_status(copy, state, spec) for spec in copy.group.tables]
    oldest = max(table.age_seconds or 0 for table in tables)
    return Status(
        group=copy.group.name,
        target=copy.target,
        tables=tables,
        switch=state.switch,
        is_overdue=copy.group.overdue is not None and oldest > copy.group.overdue.total_seconds(),
        breaches=state.breaches,
        is_switching=bool(state.unshown),
        unpublished=unpublished_tables(copy, state),
    )


def switches_of(copy: Copy) -> list[Switch]:
    names = {spec.folder: spec.name for spec in copy.group.tables}
    switches = []
    for record in reversed(_state(copy).switches):
        if rows := {names[folder]: count for folder, count in record.rows.items() if folder in names}:
            switches.append(Switch(record.number, _to_the_second(record.time), record.cause, rows))
    return switches


def unpublished_tables(copy: Copy, state: State) -> list[str]:
    waiting = {folder for folder, table in state.tables.items() if table.has_unpublished_changes}
    return [spec.name for spec in copy.group.tables if spec.folder in waiting]


def _state(copy: Copy) -> State:
    storage = storage_at(copy.target)
    with storage.explained():
        return load_state(storage, copy)


def _table_status(copy: Copy, state: State, spec: TableSpec) -> TableStatus:
    table = state.tables.get(spec.folder, CopiedTable())
    target = copy.target.rstrip("/")
    as_of = table.published.position.as_of if table.published else None
    switch_times = [record.time for record in state.switches if spec.folder in record.rows]
    return TableStatus(
        name=spec.name,
        mode=spec.mode,
        path=f"{target}/{spec.folder}",
        history_path=f"{target}/{spec.history_folder}" if spec.history else None,
        rows=table.published.data.rows if table.published else None,
        as_of=_to_the_second(as_of) if as_of else None,
        age_seconds=round((datetime.now(UTC) - datetime.fromisoformat(as_of)).total_seconds(), 3) if as_of else None,
        switched=_to_the_second(switch_times[-1]) if switch_times else None,
        captured=_to_the_second(table.newest.position.as_of) if table.newest else None,
        waiting_batches=len(table.batches),
        waiting_rows=sum(batch.data.rows for batch in table.batches),
        is_merged=table.merged is not None,
        error=table.error,
        state=_stage(table, state),
    )


def _stage(table: CopiedTable, state: State) -> Stage:
    if table.error:
        return "stopped"
    if table.merged and state.breaches:
        return "held back"
    if table.batches:
        return "to merge"
    if table.merged:
        return "to switch"
    return "published" if table.published else "not published"


def _to_the_second(time: str) -> str:
    return datetime.fromisoformat(time).strftime("%Y-%m-%dT%H:%M:%SZ")
