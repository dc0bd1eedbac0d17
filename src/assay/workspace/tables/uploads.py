"""Files that people drop on the console. They lie in the folder that is registered as the source `uploads`."""

import contextlib
import itertools
import os
import re
import shutil
import tempfile
import time
from pathlib import Path, PureWindowsPath

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace import audit
from assay.workspace.area import Area, named
from assay.workspace.model import ConflictError, NotFoundError
from assay.workspace.names import check_new_name
from assay.workspace.places.locations import stored_form
from assay.workspace.runs import queue
from assay.workspace.runs.orders import RunOutcome
from assay.workspace.store.schema.runs import runs
from assay.workspace.store.schema.tables import sources, table_runs, tables
from assay.workspace.tables.catalog import id_of, is_within, whole
from assay.workspace.tables.model import TableRef
from assay.workspace.tables.names import analysis_name
from assay.workspace.tables.projects import leave_projects
from assay.workspace.tables.upload_versions import UploadVersion, Versions, copy_into

UPLOADS = "uploads"
MOST_UPLOAD_BYTES = 1 << 30
_LONGEST_FILE_NAME = 255
"""In bytes. It is the limit of common file systems."""
_LONGEST_NAME = 200
"""This leaves room for a number and an ending."""
_NO_TABLES = {".pdf", ".doc", ".docx", ".pptx", ".png", ".jpg", ".jpeg", ".gif", ".zip", ".xml", ".yaml", ".yml"}
"""A file with any other unknown ending, such as .txt or .dat, is taken for CSV."""
_ARRIVING = ".assay-arriving-"
_ABANDONED_SECONDS = 86_400
_WAY_OUT = f"Have an admin register a folder that the server may write to as the source {UPLOADS!r}."


class UploadOperations(Area):
    """A file's bytes do not fit the API's JSON, so only `remove_upload` is one of its operations."""

    def upload_folder(self) -> Path:
        """Returns the uploads' folder. The first upload makes it beside the workspace's home, which no run reads."""
        self.require("operator", "upload a file")
        home = self.database.home
        with self._changing() as connection:
            if source := connection.execute(sources.select().filter_by(name=UPLOADS)).first():
                if source.kind != "folder":
                    raise AssayError(f"The source {UPLOADS!r} is a database. {_WAY_OUT}")
                return Path(source.location)
            check_new_name(connection, sources, UPLOADS)
            folder = home.with_name(f"{home.name}-{UPLOADS}")
            try:
                folder.mkdir(mode=0o700, exist_ok=True)
            except OSError as error:
                raise AssayError(f"Cannot make the folder {folder}: {error.strerror}. {_WAY_OUT}") from None
            values = {"description": "Files dropped on the console", **stored_form(home, str(folder), is_local=False)}
            connection.execute(sources.insert().values(name=UPLOADS, host="", **values))
            shown = {key: values[key] for key in ("description", "location")}
            audit.record(connection, self.caller.name, "add", f"source:{UPLOADS}", None, shown)
        return folder

    def keep_upload(self, received: Path, file_name: str, replacing: str | None = None) -> str:
        """Takes a file that has arrived whole in an `arrival_folder`, and gives its table's name.

        It replaces only the file that `replacing` names, whose versions all stay. Any other name that is taken gets a
        number.
        """
        folder = self.upload_folder()
        size = received.stat().st_size
        if not size:
            raise AssayError("That file is empty.")
        if (suffix := PureWindowsPath(file_name).suffix.lower()) in _NO_TABLES:
            raise AssayError(f"A {suffix} file is not a table. Upload CSV, Excel, JSON, Parquet or SQLite.")
        # The ending says how a file is read.
        if replacing is not None and (ending := _ending(replacing)) != _ending(_plain(file_name)):
            raise AssayError(f"A new version of {replacing} must be a {ending} file too. Upload this as a new table.")
        copy = copy_into(received, received.parent)
        with self._changing() as connection:  # which also makes those who change these files take turns
            action = "upload" if replacing is None else "replace"
            if replacing is None:
                versions = Versions(folder, _free_name(folder, _plain(file_name)))
            else:
                versions = _versions(folder, replacing)
            new = {"file": f"{versions.name}, {size:,} bytes"}
            audit.record(connection, self.caller.name, action, f"source:{UPLOADS}", {"file": replacing}, new)
            versions.keep_current()
            versions.add(received)
            copy.replace(versions.current)
        return versions.name

    def upload_versions(self, table: str) -> list[UploadVersion]:
        """Lists the file's versions, the newest first."""
        self.require("operator", "see a file's versions")
        with self.database.read() as connection:
            folder = Path(named(connection, sources, UPLOADS).location)
        return Versions(folder, table).listed() if _is_file_name(table) else []

    def restore_upload(self, table: str, version: int) -> None:
        """Makes that version the table's file again. All the others stay."""
        folder = self.upload_folder()
        try:
            with arrival_folder(folder) as aside:
                copy = copy_into(_versions(folder, table).file(version), Path(aside))
                with self._changing() as connection:
                    versions = _versions(folder, table)  # it may have been deleted meanwhile
                    new = {"file": table, "version": str(version)}
                    audit.record(connection, self.caller.name, "restore", f"source:{UPLOADS}", {}, new)
                    versions.keep_current()
                    copy.replace(versions.current)
        except OSError as error:
            raise AssayError(f"Cannot restore {table}: {error.strerror}.") from None

    def remove_upload_version(self, table: str, version: int) -> None:
        folder = self.upload_folder()
        with self._changing() as connection:
            versions = _versions(folder, table)
            if any(each.is_current and each.number == version for each in versions.listed()):
                raise ConflictError(f"Version {version} is the one in use. Restore another first.")
            old = {"file": table, "version": str(version)}
            audit.record(connection, self.caller.name, "delete", f"source:{UPLOADS}", old, {})
            try:
                versions.file(version).unlink()
            except OSError as error:
                raise AssayError(f"Cannot delete that version of {table}: {error.strerror}.") from None

    def remove_upload(self, table: str) -> None:
        with self._changing() as connection:
            folder = Path(named(connection, sources, UPLOADS).location)
            is_known = _forget(connection, self.caller.name, TableRef(UPLOADS, table))
            audit.record(connection, self.caller.name, "delete", f"source:{UPLOADS}", {"file": table}, {})
            if is_known and not (folder / table).exists() and not _is_uploaded(folder, table):
                return
            versions = _versions(folder, table)
            try:
                versions.current.unlink(missing_ok=True)
                versions.delete_all()
            except OSError as error:
                raise AssayError(f"Cannot delete {table}: {error.strerror}.") from None


def _forget(connection: sa.Connection, user: str, ref: TableRef) -> bool:
    """Deletes all that the workspace keeps of a table, and says whether there was anything."""
    # An analysis that ended later would bring the table back, without its file.
    queue.end(connection, (runs.c.kind == "check") & (runs.c.name == analysis_name(ref)), RunOutcome("cancelled"))
    leave_projects(connection, user, ref.source, tables.c.name == ref.table)
    # The other tables' pages must not go on showing a search for keys that had this one in it.
    its_runs = sa.select(table_runs.c.run).filter_by(table=id_of(whole(ref))).correlate(None)
    connection.execute(table_runs.delete().where(table_runs.c.run.in_(its_runs)))
    return bool(connection.execute(tables.delete().where(is_within(ref))).rowcount)


def arrival_folder(folder: Path) -> tempfile.TemporaryDirectory[str]:
    """Makes a folder for a file to lie in until it is whole. It first deletes those that a crash left behind."""
    for left in folder.glob(f"{_ARRIVING}*"):
        with contextlib.suppress(OSError):  # another upload was quicker
            if time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(left)
    return tempfile.TemporaryDirectory(dir=folder, prefix=_ARRIVING)


def files_in(folder: Path) -> set[str]:
    return {file.name for file in folder.glob("*") if file.is_file()}


def _is_file_name(table: str) -> bool:
    """Says whether the text can only name a file that lies in the folder itself."""
    return table == Path(table).name and table not in ("", "..") and len(os.fsencode(table)) <= _LONGEST_FILE_NAME


def _is_uploaded(folder: Path, table: str) -> bool:
    return _is_file_name(table) and ((folder / table).is_file() or bool(Versions(folder, table).listed()))


def _versions(folder: Path, table: str) -> Versions:
    if not _is_uploaded(folder, table):
        raise NotFoundError(f"No file of that name has been uploaded. See the source {UPLOADS!r}.")
    return Versions(folder, table)


def _ending(name: str) -> str:
    from assay.sources.names import without_compression

    return without_compression(Path(name)).suffix.lower()


def _plain(file_name: str) -> str:
    """Returns a name that is no path or pattern, is not hidden, and has an ending that makes it count as a table."""
    from assay.sources.locate import holds_tables

    name = "".join(filter(str.isprintable, PureWindowsPath(file_name).name))
    name = re.sub(r"[*?]", "", name)
    name = name.encode()[-_LONGEST_NAME:].decode(errors="ignore")
    name = name.lstrip("._~$ ").rstrip() or "table"
    return name if holds_tables(Path(name)) and not Path(name).is_dir() else f"{name}.csv"


def _free_name(folder: Path, name: str) -> str:
    from assay.sources.names import table_name

    stem = table_name(Path(name))
    ending = name.removeprefix(stem)
    names = itertools.chain([name], (f"{stem}-{number}{ending}" for number in itertools.count(2)))
    return next(name for name in names if not (folder / name).exists())
