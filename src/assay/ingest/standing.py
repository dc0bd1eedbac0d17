"""How a group stands, from its state alone."""

from datetime import UTC, datetime

from assay.ingest.group import HISTORY_SUFFIX, TableSpec
from assay.ingest.model import Copy, Status, Switch, TableStatus
from assay.ingest.state import State, TableState, load_state
from assay.ingest.storage import storage_at


def status_of(copy: Copy) -> Status:
    state, overdue = _state(copy), copy.group.overdue
    switched = {folder: each.time for each in state.switches for folder in each.rows}
    tables = [
        _table(copy, spec, state.tables.get(spec.folder, TableState()), switched.get(spec.folder))
        for spec in copy.group.tables
    ]
    is_overdue = overdue is not None and any((table.age_seconds or 0) > overdue.total_seconds() for table in tables)
    return Status(copy.group.name, copy.target, tables, state.switch, is_overdue, state.breaches, bool(state.unshown))


def switches_of(copy: Copy) -> list[Switch]:
    names = {spec.folder: spec.name for spec in copy.group.tables}
    return [
        Switch(each.number, _in_seconds(each.time), each.cause, rows)
        for each in reversed(_state(copy).switches)
        if (rows := {names[folder]: count for folder, count in each.rows.items() if folder in names})
    ]


def _state(copy: Copy) -> State:
    storage = storage_at(copy.target)
    with storage.explained():
        return load_state(storage, copy)


def _table(copy: Copy, spec: TableSpec, table: TableState, switched: str | None) -> TableStatus:
    path, published = f"{copy.target.rstrip('/')}/{spec.folder}", table.published
    as_of = published.position.as_of if published else None
    return TableStatus(
        name=spec.name,
        mode=spec.mode,
        path=path,
        history_path=path + HISTORY_SUFFIX if spec.history else None,
        rows=published.data.rows if published else None,
        as_of=as_of and _in_seconds(as_of),
        age_seconds=round((datetime.now(UTC) - datetime.fromisoformat(as_of)).total_seconds(), 3) if as_of else None,
        switched=switched and _in_seconds(switched),
        captured=_in_seconds(table.newest.position.as_of) if table.newest else None,
        waiting_batches=len(table.batches),
        waiting_rows=sum(batch.data.rows for batch in table.batches),
        is_merged=table.merged is not None,
        error=table.error,
    )


def _in_seconds(time: str) -> str:
    return f"{time[:19]}Z"
