"""Rollback: publishes the versions of an earlier switch again, as a new switch."""

import contextlib
from collections.abc import Sequence

import pydantic

from assay.errors import AssayError
from assay.ingest.group import TableSpec
from assay.ingest.state import SWITCH_FILE, Content, TableVersion
from assay.ingest.steps.switch import publish
from assay.ingest.work import GroupWork


def roll_back(work: GroupWork, specs: Sequence[TableSpec], to: int | None) -> None:
    state = work.state
    changing = [record.number for record in state.switches if any(spec.folder in record.rows for spec in specs)]
    if not changing:
        raise AssayError("Nothing has been published yet, so there is nothing to roll back.")
    if to is None:
        to = changing[-1] - 1
    elif not 0 < to <= (state.switch or 0):
        raise AssayError(f"There is no switch {to}. The latest is {state.switch}.")
    record_paths = {spec.folder: path for spec in specs if (path := _record_to_restore(work, spec, to))}
    if not record_paths and to < changing[-1]:
        raise AssayError("These tables have no earlier switch to return to.")
    if not record_paths:
        raise AssayError(f"These tables are as switch {to} left them.")
    saved = {path: _saved_versions(work, path) for path in set(record_paths.values())}
    if any(folder not in saved[path] for folder, path in record_paths.items()):
        raise AssayError(f"The record of switch {to} in {work.copy.target} is missing or damaged. Choose another.")
    versions = {folder: saved[path][folder] for folder, path in record_paths.items()}
    for spec in specs:
        if work.copy.group.rules and spec.folder in versions:
            work.note(spec, "A rollback passes no gate, so the rules were not checked.")
        work.table(spec).merged = None
        work.table(spec).batches = []
    for folder, version in versions.items():
        published = state.tables[folder].published
        if published and published.history and not version.history:  # The history began later, so it is emptied.
            version.history = Content(published.history.columns, [])
    publish(work, versions, "rollback")


def _record_to_restore(work: GroupWork, spec: TableSpec, to: int) -> str | None:
    """Returns the path of the record that has the table as switch `to` left it, or None if the table stays as it is."""
    first = work.table(spec).first_switch
    if first and first > to:
        work.note(spec, f"It was first published by switch {first}, and stays as it is.")
        return None
    kept = [record for record in work.state.switches if spec.folder in record.rows]
    if not kept or kept[-1].number <= to:
        return None
    if kept[0].number > to:
        raise AssayError(
            f"{spec.name} no longer keeps its rows from switch {to}. Its earliest is {kept[0].number}. "
            "To keep more, raise `keep_switches`."
        )
    return next(record.path for record in reversed(kept) if record.number <= to)


def _saved_versions(work: GroupWork, path: str) -> dict[str, TableVersion]:
    with contextlib.suppress(pydantic.ValidationError):
        return SWITCH_FILE.validate_json(work.storage.read(path) or b"")
    return {}
