"""What every run does last: it deletes the files that nothing needs, and checks that readers can open each table."""

from assay.ingest import delta_log
from assay.ingest.columns import RECRAWL
from assay.ingest.group import TableSpec
from assay.ingest.state import OWN_FOLDER, paths_of
from assay.ingest.storage import ASIDE
from assay.ingest.work import GroupWork


def vacuum(work: GroupWork) -> set[str]:
    """Deletes the group's files that no kept switch or waiting change needs. Returns all the paths that it found."""
    state = work.state
    needed = {record.path for record in state.switches}
    for table in state.tables.values():
        needed |= {*table.retired, *paths_of(table.published), *paths_of(table.merged)}
        needed |= {file.path for batch in table.batches for file in batch.data.files}
    folders = {OWN_FOLDER, *state.tables}
    folders |= {spec.history_folder for spec in work.copy.group.tables if spec.history}
    folders |= {path.partition("/")[0] for path in needed}

    def own_files(folder: str) -> list[str]:
        prefixes = ("switch-", ASIDE) if folder == OWN_FOLDER else work.files.prefix
        return [f"{folder}/{name}" for name in work.storage.names(folder) if name.startswith(prefixes)]

    present = {path for found in work.each("Tidying", own_files, folders) for path in found}
    if present - needed:
        work.commit()  # This raises if another run has taken over, whose new files these may be.
        work.each("Tidying", work.storage.delete, present - needed)
    return present


def check_published(work: GroupWork, present: set[str]) -> None:
    """Stops each table that has lost a data file, and rebuilds a Delta log that has gone.

    A run that finds no change reads no file, and would otherwise report success for a table that nobody can open.
    """

    def check(spec: TableSpec) -> None:
        table = work.table(spec)
        if not table.published:
            return
        if missing := paths_of(table.published) - present:
            table.error = work.counts(spec).error = f"Its file {min(missing)} has been removed. {RECRAWL}"
            return
        for folder, content in table.published.contents(spec.folder).items():
            if not delta_log.has_log(work, folder):
                work.log(f"{spec.name}: The Delta log of {folder} was gone, and is made anew.")
                delta_log.show(work, folder, content)

    work.each("Tidying", check, work.copy.group.tables)
