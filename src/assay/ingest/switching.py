"""Switches. One commit of the state decides a switch for the whole group; the Delta logs then follow it."""

import collections
import contextlib
import secrets
from collections.abc import Mapping, Sequence
from typing import Literal

import pydantic

from assay import reach
from assay.errors import AssayError
from assay.ingest import publishing
from assay.ingest.columns import RECRAWL
from assay.ingest.group import HISTORY_SUFFIX, TableSpec
from assay.ingest.state import OWN_FOLDER, Content, SwitchRecord, Version
from assay.ingest.storage import ASIDE
from assay.ingest.work import Work, counted, now

_VERSIONS = pydantic.TypeAdapter(dict[str, Version], config=pydantic.ConfigDict(defer_build=True))


def switch(work: Work) -> None:
    merged = {spec.folder: version for spec in work.copy.group.tables if (version := work.table(spec).merged)}
    if merged and passes_gate(work, merged):
        for folder in merged:
            work.state.tables[folder].merged = None
        publish(work, merged, "switch")


def passes_gate(work: Work, versions: Mapping[str, Version]) -> bool:
    if work.copy.rules:
        from assay.ingest.gate import breaches_of

        if breaches := breaches_of(work, work.copy.rules, versions):
            work.state.breaches = work.result.breaches = breaches
            work.commit()
            return False
    return True


def publish(work: Work, versions: Mapping[str, Version], cause: Literal["switch", "expire", "rollback"]) -> None:
    """It also commits whatever else has been changed in the state."""
    state, number = work.state, (work.state.switch or 0) + 1
    work.each("Checking files", lambda folder: _check_files(work, folder, versions[folder]), versions)
    reach.supervisor.before_publishing()
    path = f"{OWN_FOLDER}/switch-{number}-{secrets.token_hex(4)}.json"
    work.storage.write(path, _VERSIONS.dump_json(dict(versions)))
    for folder, version in versions.items():
        table, needed = state.tables[folder], _paths(version)
        left = table.retired | dict.fromkeys(_paths(table.published), number)
        table.retired = {path: switch for path, switch in left.items() if path not in needed}
        table.published, table.first_switch = version, table.first_switch or number
    rows = {folder: version.data.rows for folder, version in versions.items()}
    state.switches.append(SwitchRecord(number, now(), cause, rows, path))
    state.unshown = list(versions)
    state.breaches = state.breaches if cause == "expire" else []
    _forget_old_switches(work)
    work.commit()
    complete(work)
    work.result.switch = number
    for spec in work.copy.group.tables:
        work.counts(spec).is_switched |= spec.folder in versions
    work.log(f"Switch {number} published {counted(len(versions), 'table')}.")


def complete(work: Work) -> None:
    def show(folder: str) -> None:
        for own, content in _contents(folder, work.state.tables[folder].published).items():
            publishing.show(work, own, content, work.state.switch or 0)

    if work.state.unshown:
        work.each("Switching", show, work.state.unshown)
        work.state.unshown = []
        work.commit()


def roll_back(work: Work, specs: Sequence[TableSpec], to: int | None) -> None:
    state = work.state
    own = {spec.folder: [each for each in state.switches if spec.folder in each.rows] for spec in specs}
    if not (last := max((kept[-1].number for kept in own.values() if kept), default=0)):
        raise AssayError("Nothing has been published yet, so there is nothing to roll back.")
    if to is not None and not 0 < to <= (state.switch or 0):
        raise AssayError(f"There is no switch {to}. The latest is {state.switch}.")
    to = last - 1 if to is None else to
    wanted = collections.defaultdict(list)
    for spec in specs:
        kept, first = own[spec.folder], work.table(spec).first_switch
        if first and first > to:
            work.note(spec, f"It was first published by switch {first}, and stays as it is.")
        elif kept and kept[0].number > to:
            raise AssayError(
                f"{spec.name} no longer keeps its rows from switch {to}. Its earliest is {kept[0].number}. "
                "To keep more, raise `keep_switches`."
            )
        elif kept and kept[-1].number > to:
            wanted[next(each.path for each in reversed(kept) if each.number <= to)].append(spec.folder)
    if not wanted:
        raise AssayError(
            "These tables have no earlier switch to return to."
            if to < last
            else f"These tables are as switch {to} left them."
        )
    saved = {path: _saved(work, path) for path in wanted}
    if any(folder not in saved[path] for path, folders in wanted.items() for folder in folders):
        raise AssayError(f"The record of switch {to} in {work.copy.target} is missing or damaged. Choose another.")
    for spec in specs:
        if work.copy.group.rules and any(spec.folder in folders for folders in wanted.values()):
            work.note(spec, "A rollback passes no gate, so the rules were not checked.")
        work.table(spec).merged, work.table(spec).batches = None, []
    versions = {folder: saved[path][folder] for path, folders in wanted.items() for folder in folders}
    for folder, version in versions.items():
        if not version.history and (shown := state.tables[folder].published) and shown.history:
            version.history = Content(shown.history.columns, [])
    publish(work, versions, "rollback")


def vacuum(work: Work) -> set[str]:
    """Removes this group's files that neither a kept switch nor a waiting change needs. It gives all that it found."""
    state = work.state
    needed = {each.path for each in state.switches}
    for table in state.tables.values():
        needed |= {*table.retired, *_paths(table.published), *_paths(table.merged)}
        needed |= {file.path for batch in table.batches for file in batch.data.files}
    folders = {OWN_FOLDER, *state.tables}
    folders |= {spec.folder + HISTORY_SUFFIX for spec in work.copy.group.tables if spec.history}
    folders |= {path.partition("/")[0] for path in needed}

    def ours(folder: str) -> list[str]:
        prefixes = ("switch-", ASIDE) if folder == OWN_FOLDER else work.files.prefix
        return [f"{folder}/{name}" for name in work.storage.names(folder) if name.startswith(prefixes)]

    present = {path for found in work.each("Tidying", ours, folders) for path in found}
    if present - needed:
        work.commit()  # it fails if another run has taken over, whose files these may be
        work.each("Tidying", work.storage.delete, present - needed)
    return present


def review(work: Work, present: set[str]) -> None:
    """A run that finds no change reads no file, and must not call a table well that readers cannot open."""

    def review_one(spec: TableSpec) -> None:
        table = work.table(spec)
        if missing := _paths(table.published) - present:
            table.error = work.counts(spec).error = f"Its file {min(missing)} has been removed. {RECRAWL}"
            return
        for folder, content in _contents(spec.folder, table.published).items():
            if not publishing.has_log(work, folder):
                work.log(f"{spec.name}: The Delta log of {folder} was gone, and is made anew.")
                publishing.show(work, folder, content, work.state.switch or 0)

    work.each("Tidying", review_one, work.copy.group.tables)


def _saved(work: Work, path: str) -> dict[str, Version]:
    with contextlib.suppress(pydantic.ValidationError):
        return _VERSIONS.validate_json(work.storage.read(path) or b"")
    return {}


def _contents(folder: str, version: Version | None) -> dict[str, Content]:
    if version is None:
        return {}
    return {folder: version.data} | ({folder + HISTORY_SUFFIX: version.history} if version.history else {})


def _paths(version: Version | None) -> set[str]:
    return {file.path for content in _contents("", version).values() for file in content.files}


def _check_files(work: Work, folder: str, version: Version) -> None:
    """Another program's VACUUM takes files that wait for their switch to be rubbish."""
    present = {f"{own}/{name}" for own in _contents(folder, version) for name in work.storage.names(own)}
    if missing := _paths(version) - present:
        raise AssayError(f"The data file {min(missing)} has been removed, so nothing was switched. {RECRAWL}")


def _forget_old_switches(work: Work) -> None:
    state, seen, earliest = work.state, collections.Counter[str](), dict[str, int]()
    for each in reversed(state.switches):
        seen.update(each.rows.keys())
        each.rows = {
            folder: rows for folder, rows in each.rows.items() if seen[folder] <= work.copy.group.keep_switches
        }
        earliest |= dict.fromkeys(each.rows, each.number)
    state.switches = [each for each in state.switches if each.rows]
    for folder, table in state.tables.items():
        table.retired = {path: switch for path, switch in table.retired.items() if switch > earliest[folder]}
