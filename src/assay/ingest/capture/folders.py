"""Which files of a folder belong to a table, and whether they have changed."""

import glob
import re
import stat
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import NamedTuple

from assay import reach
from assay.errors import AssayError
from assay.ingest.group import TableError, TableSpec
from assay.sources.locate import holds_tables, is_hidden
from assay.sources.names import table_name, without_compression
from assay.sources.parquet.delta import is_delta

_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "._copying_")
_PLAIN = (".txt", ".dat", "")
"""Endings that exports often have, though they name no format."""
_PROSE = re.compile(r"(?i)read_?me|licen[cs]e|notice|notes?|changelog|manifest")
_DATED = re.compile(r"(.*?)(?<!\d)((?:19|20)\d\d.*)", re.DOTALL)


class FileVersion(NamedTuple):
    modified: int
    size: int
    changed: int
    """The time of its last change of any kind. Unlike `modified`, no program can set it back."""


def version_of(path: Path) -> FileVersion | None:
    """Returns None if the file is gone. A Delta table counts as one file."""
    try:
        found = path.stat()
        if stat.S_ISDIR(found.st_mode):
            found = (path / "_delta_log").stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise TableError(f"{path} cannot be read: {error.strerror}. Check its permissions.") from None
    return FileVersion(found.st_mtime_ns, found.st_size, found.st_ctime_ns)


def check_below(path: str) -> str:
    """Returns the path, unless it leads out of the folder that it starts in."""
    if PurePath(path).is_absolute() or ".." in PurePath(path).parts:
        raise TableError(f"{path!r} leaves the source's folder. Name files below it.")
    return path


def holds_rows(file: Path) -> bool:
    is_plain = without_compression(file).suffix.lower() in _PLAIN and not _PROSE.fullmatch(table_name(file))
    return is_plain or holds_tables(file) or is_delta(file)


def files_of(folder: Path, table: TableSpec) -> tuple[dict[str, FileVersion], list[str]]:
    """Returns a table's files by their paths below the folder, oldest first, and the paths of those passed over."""
    pattern = check_below(table.files or table.name)
    if (folder / pattern).exists():  # this comes before patterns, since a file's name may hold brackets
        found = [folder / pattern]
    elif table.files:
        found = [folder / path for path in glob.iglob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207
    else:
        found = [entry for entry in entries(folder) if _name_as_table(entry).casefold() == pattern.casefold()]
    named = {path for path in found if _counts(path, folder)}
    inner = {file for path in named if path.is_dir() for file in within(path)}
    paths = {path for path in named if not path.is_dir()} | set(filter(holds_rows, inner))
    for path in paths:
        reach.current.admit(path)
    versions = {path.relative_to(folder).as_posix(): version for path in paths if (version := version_of(path))}
    order = (
        sorted(versions) if _are_dated(versions) else sorted(versions, key=lambda name: (versions[name].modified, name))
    )
    return {name: versions[name] for name in order}, sorted(str(path.relative_to(folder)) for path in inner - paths)


def _are_dated(names: Iterable[str]) -> bool:
    """Whether they differ only in a date that starts with its year. Unlike a file's time, that survives copying."""
    forms = {match and (match[1], re.sub(r"\d", "9", match[2])) for match in map(_DATED.fullmatch, names)}
    return len(forms) == 1 and None not in forms


def within(folder: Path) -> list[Path]:
    """Returns the folder's files, at any depth."""
    reach.current.admit(folder)
    if is_delta(folder):
        return [folder]
    inner = [entry for entry in entries(folder) if entry.is_dir() and not entry.is_symlink()]
    own = [entry for entry in entries(folder) if entry.is_file()]
    return own + [file for entry in inner for file in within(entry)]


def entries(folder: Path) -> list[Path]:
    """Returns what lies directly in the folder, apart from hidden and unfinished files."""
    try:
        return sorted(entry for entry in folder.iterdir() if _counts(entry, folder))
    except OSError as error:
        raise AssayError(f"The folder {folder} cannot be read: {error.strerror}. Check its path and rights.") from None


def _name_as_table(entry: Path) -> str:
    if entry.is_dir():
        return entry.name
    return table_name(entry) if holds_rows(entry) else ""


def _counts(path: Path, folder: Path) -> bool:
    """Whether a path is neither hidden nor named as a file that is still being written."""
    is_shown = not any(is_hidden(Path(part)) for part in path.relative_to(folder).parts)
    return is_shown and not path.name.lower().endswith(_UNFINISHED)
