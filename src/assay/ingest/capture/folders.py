"""Which files of a folder belong to a table, and whether they have changed."""

import glob
import stat
from pathlib import Path, PurePath
from typing import NamedTuple

from assay import reach
from assay.errors import AssayError
from assay.ingest.group import TableError, TableSpec
from assay.sources.delta import is_delta
from assay.sources.locate import holds_tables, is_hidden
from assay.sources.names import table_name

_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "._copying_")


class Version(NamedTuple):
    modified: int
    size: int
    changed: int
    """Unlike `modified`, no program can set it back."""


def version_of(path: Path) -> Version | None:
    """None if it is gone. A Delta table counts as one file."""
    try:
        found = path.stat()
        if stat.S_ISDIR(found.st_mode):
            found = (path / "_delta_log").stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise TableError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    return Version(found.st_mtime_ns, found.st_size, found.st_ctime_ns)


def files_of(folder: Path, table: TableSpec) -> dict[str, Version]:
    """By their paths below the folder, oldest first."""
    pattern = table.files or table.name
    if PurePath(pattern).is_absolute() or ".." in PurePath(pattern).parts:
        raise TableError(f"{pattern!r} leaves the source's folder. Name files below it.")
    if table.files and not (folder / pattern).exists():  # a file's name may hold brackets
        found = [folder / path for path in glob.iglob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207
    else:
        found = [folder / pattern] if (folder / pattern).exists() else _called(folder, pattern)
    paths = {file for path in found if _counts(path, folder) for file in (within(path) if path.is_dir() else [path])}
    for path in paths:
        reach.current.admit(path)
    versions = [(version, path.relative_to(folder).as_posix()) for path in paths if (version := version_of(path))]
    return {name: version for version, name in sorted(versions, key=lambda pair: (pair[0].modified, pair[1]))}


def within(folder: Path) -> list[Path]:
    """The files that hold tables, at any depth."""
    reach.current.admit(folder)
    if is_delta(folder):
        return [folder]
    inner = [entry for entry in entries(folder) if entry.is_dir() and not entry.is_symlink()]
    own = [entry for entry in entries(folder) if not entry.is_dir() and holds_tables(entry)]
    return own + [file for entry in inner for file in within(entry)]


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if _counts(entry, folder))
    except OSError as error:
        raise AssayError(f"The folder {folder} cannot be read: {error.strerror}. Check its path and rights.") from None


def _called(folder: Path, name: str) -> list[Path]:
    return [
        entry
        for entry in entries(folder)
        if (entry.name if entry.is_dir() else (holds_tables(entry) and table_name(entry)) or "").casefold()
        == name.casefold()
    ]


def _counts(path: Path, folder: Path) -> bool:
    is_shown = not any(is_hidden(Path(part)) for part in path.relative_to(folder).parts)
    return is_shown and not path.name.lower().endswith(_UNFINISHED)
