"""Files that people drop on the console. They lie in the folder that is registered as the source `uploads`."""

import contextlib
import itertools
import re
import shutil
import tempfile
import time
from pathlib import Path, PureWindowsPath

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace import audit
from assay.workspace.area import Area, named
from assay.workspace.locations import stored_form
from assay.workspace.model import NotFoundError
from assay.workspace.names import check_new_name
from assay.workspace.schema import history, runs, sources
from assay.workspace.viewing.schema import standings, table_rules, table_runs

UPLOADS = "uploads"
MOST_UPLOAD_BYTES = 1 << 30
_LONGEST_NAME = 200
_ARRIVING = ".assay-arriving-"
_ABANDONED_SECONDS = 86_400
_EARLIER = ".assay-earlier"
"""A hidden folder with the version before, of each file that has been replaced."""
_WAY_OUT = f"Have an admin register a folder that the server may write to as the source {UPLOADS!r}."


class UploadOperations(Area):
    """A file's bytes do not fit the API's JSON, so only `remove_upload` is one of its operations."""

    def upload_folder(self) -> Path:
        """The first upload makes it beside the workspace's home, since no run may read inside that."""
        self._require("operator", "upload a file")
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
        """Takes a file that has arrived whole below `upload_folder`, and gives its table's name there.

        It replaces only the file that `replacing` names, which can be restored. Any other name that is taken gets a
        number.
        """
        folder, size = self.upload_folder(), received.stat().st_size
        if not size:
            raise AssayError("That file is empty.")
        if replacing is None:
            name = _placed(received, folder, _plain(file_name))
        else:
            target = _uploaded(folder, name := replacing)
            if (ending := _ending(name)) != _ending(_plain(file_name)):  # the ending says how it is read
                raise AssayError(f"A new version of {name} must be a {ending} file too. Upload this as a new table.")
        with self._changing() as connection:  # which also makes those who replace one file take turns
            action, new = "upload" if replacing is None else "replace", {"file": f"{name}, {size:,} bytes"}
            audit.record(connection, self.caller.name, action, f"source:{UPLOADS}", {"file": replacing}, new)
            if replacing is not None:
                run = sa.select(table_runs.c.run).filter_by(source=UPLOADS, table=name, kind="check")
                analysis = sa.select(runs.c.status).where(runs.c.id.in_(run))
                # A version that has not been read must not push out one that has.
                if connection.scalar(analysis) == "succeeded" or not (folder / _EARLIER / name).exists():
                    (folder / _EARLIER).mkdir(exist_ok=True)
                    target.replace(folder / _EARLIER / name)
                received.replace(target)
        return name

    def has_earlier_upload(self, table: str) -> bool:
        with self.database.read() as connection:
            return table in files_in(Path(named(connection, sources, UPLOADS).location, _EARLIER))

    def restore_upload(self, table: str) -> None:
        """The two versions change places, so this can be undone too."""
        folder = self.upload_folder()
        try:
            with self._changing() as connection, arrival_folder(folder) as aside:
                earlier, current = _uploaded(folder / _EARLIER, table), folder / table
                audit.record(connection, self.caller.name, "restore", f"source:{UPLOADS}", {}, {"file": table})
                for old, new in ((current, Path(aside, table)), (earlier, current), (Path(aside, table), earlier)):
                    if old.exists():
                        old.replace(new)
        except OSError as error:
            raise AssayError(f"Cannot restore {table}: {error.strerror}.") from None

    def remove_upload(self, table: str) -> None:
        with self._changing() as connection:
            folder = Path(named(connection, sources, UPLOADS).location)
            forgetting = (
                kept.delete().filter_by(source=UPLOADS, table=table)
                for kept in (history, standings, table_rules, table_runs)
            )
            is_known = sum(connection.execute(delete).rowcount for delete in forgetting)
            file = None if is_known and not (folder / table).exists() else _uploaded(folder, table)
            audit.record(connection, self.caller.name, "delete", f"source:{UPLOADS}", {"file": table}, {})
            try:
                if table in files_in(folder / _EARLIER):
                    (folder / _EARLIER / table).unlink()
                if file:
                    file.unlink()
            except OSError as error:
                raise AssayError(f"Cannot delete {table}: {error.strerror}.") from None


def arrival_folder(folder: Path) -> tempfile.TemporaryDirectory[str]:
    """Where a file lies until it is whole. Those that a crash left behind go first."""
    for left in folder.glob(f"{_ARRIVING}*"):
        with contextlib.suppress(OSError):  # another upload was quicker
            if time.time() - left.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(left)
    return tempfile.TemporaryDirectory(dir=folder, prefix=_ARRIVING)


def files_in(folder: Path) -> set[str]:
    return {file.name for file in folder.glob("*") if file.is_file()}


def _uploaded(folder: Path, table: str) -> Path:
    if table not in files_in(folder):
        raise NotFoundError(f"No file of that name has been uploaded. See the source {UPLOADS!r}.")
    return folder / table


def _ending(name: str) -> str:
    from assay.sources.names import without_compression

    return without_compression(Path(name)).suffix.lower()


def _plain(file_name: str) -> str:
    """Neither a path, nor hidden, nor a pattern; and with an ending that makes it count as a table."""
    from assay.sources.locate import holds_tables

    name = "".join(filter(str.isprintable, PureWindowsPath(file_name).name))
    name = (
        re.sub(r"[*?]", "", name).encode()[-_LONGEST_NAME:].decode(errors="ignore").lstrip("._~$ ").rstrip() or "table"
    )
    return name if holds_tables(Path(name)) and not Path(name).is_dir() else f"{name}.csv"


def _placed(received: Path, folder: Path, name: str) -> str:
    from assay.sources.names import table_name

    ending = name.removeprefix(stem := table_name(Path(name)))
    names = itertools.chain([name], (f"{stem}-{number}{ending}" for number in itertools.count(2)))
    while True:
        try:
            (folder / (name := next(names))).touch(exist_ok=False)  # of two uploads at once, one gets the name
        except FileExistsError:
            continue
        received.replace(folder / name)
        return name
