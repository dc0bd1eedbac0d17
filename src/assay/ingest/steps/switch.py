"""The step switch: publishes the merged versions, if they pass the gate.

Delta has no commit across tables. So one commit of the state decides a switch for the whole group, and each table's
Delta log then follows. If the run is killed in between, the next run completes the switch before it does anything else.
"""

import collections
import secrets
from collections.abc import Mapping

from assay import reach
from assay.errors import AssayError
from assay.ingest import delta_log
from assay.ingest.columns import RECRAWL
from assay.ingest.model import SwitchCause
from assay.ingest.state import OWN_FOLDER, SWITCH_FILE, State, SwitchRecord, TableVersion, paths_of
from assay.ingest.work import GroupWork, now
from assay.phrases import counted


def switch(work: GroupWork) -> None:
    merged = {spec.folder: version for spec in work.copy.group.tables if (version := work.table(spec).merged)}
    if merged and passes_gate(work, merged):
        for folder in merged:
            work.state.tables[folder].merged = None
        publish(work, merged, "switch")


def passes_gate(work: GroupWork, versions: Mapping[str, TableVersion]) -> bool:
    """Returns whether the group's rules would hold with these versions published. If not, it commits the breaches."""
    if not work.copy.rules:
        return True
    from assay.ingest.gate import breaches_of

    breaches = breaches_of(work, work.copy.rules, versions)
    if breaches:
        work.state.breaches = work.result.breaches = breaches
        work.commit()
    return not breaches


def publish(work: GroupWork, versions: Mapping[str, TableVersion], cause: SwitchCause) -> None:
    """Publishes these versions, by folder, as a new switch. Other changes to the state are committed with it."""
    state = work.state
    number = (state.switch or 0) + 1
    work.each("Checking files", lambda folder: _check_files(work, folder, versions[folder]), versions)
    reach.supervisor.before_publishing()
    record_path = f"{OWN_FOLDER}/switch-{number}-{secrets.token_hex(4)}.json"
    work.storage.write(record_path, SWITCH_FILE.dump_json(dict(versions)))
    for folder, version in versions.items():
        table = state.tables[folder]
        needed = paths_of(version)
        retired = table.retired | dict.fromkeys(paths_of(table.published), number)
        table.retired = {path: switch for path, switch in retired.items() if path not in needed}
        table.published = version
        table.first_switch = table.first_switch or number
    rows = {folder: version.data.rows for folder, version in versions.items()}
    state.switches.append(SwitchRecord(number, now(), cause, rows, record_path))
    state.unshown = list(versions)
    if cause != "expire":  # An expiry publishes none of the changes that the gate may be holding back.
        state.breaches = []
    _forget_old_switches(state, work.copy.group.keep_switches)
    work.commit()
    complete_switch(work)
    work.result.switch = number
    for spec in work.copy.group.tables:
        work.counts(spec).is_switched |= spec.folder in versions
    work.log(f"Switch {number} published {counted(len(versions), 'table')}.")


def complete_switch(work: GroupWork) -> None:
    """Brings the Delta logs up to the latest switch, which the state has already decided."""

    def show(folder: str) -> None:
        if published := work.state.tables[folder].published:
            for own_folder, content in published.contents(folder).items():
                delta_log.show(work, own_folder, content)

    work.each("Switching", show, work.state.unshown)
    work.state.unshown = []
    work.commit()


def _check_files(work: GroupWork, folder: str, version: TableVersion) -> None:
    """Raises if a file of the version has gone. Another program's VACUUM deletes files that wait for their switch."""
    present = {f"{own}/{name}" for own in version.contents(folder) for name in work.storage.names(own)}
    if missing := paths_of(version) - present:
        raise AssayError(f"The data file {min(missing)} has been removed, so nothing was switched. {RECRAWL}")


def _forget_old_switches(state: State, keep: int) -> None:
    """Keeps each table's last `keep` switches, and lets go of the files that only older ones needed."""
    seen = collections.Counter[str]()
    earliest: dict[str, int] = {}
    for record in reversed(state.switches):
        seen.update(record.rows.keys())
        record.rows = {folder: rows for folder, rows in record.rows.items() if seen[folder] <= keep}
        earliest |= dict.fromkeys(record.rows, record.number)
    state.switches = [record for record in state.switches if record.rows]
    for folder, table in state.tables.items():
        table.retired = {path: switch for path, switch in table.retired.items() if switch > earliest[folder]}
