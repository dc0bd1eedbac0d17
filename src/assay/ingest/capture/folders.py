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


def check_below(path: str) -> str:
    if PurePath(path).is_absolute() or ".." in PurePath(path).parts:
        raise TableError(f"{path!r} leaves the source's folder. Name files below it.")
    return path


def holds_rows(file: Path) -> bool:
    is_plain = without_compression(file).suffix.lower() in _PLAIN and not _PROSE.fullmatch(table_name(file))
    return is_plain or holds_tables(file) or is_delta(file)


def files_of(folder: Path, table: TableSpec) -> tuple[dict[str, Version], list[str]]:
    """By their paths below the folder, oldest first; and those in its subfolders that are passed over."""
    pattern = check_below(table.files or table.name)
    if table.files and not (folder / pattern).exists():  # a file's name may hold brackets
        found = [folder / path for path in glob.iglob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207
    else:
        found = [folder / pattern] if (folder / pattern).exists() else _called(folder, pattern)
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
    """Its files, at any depth."""
    reach.current.admit(folder)
    if is_delta(folder):
        return [folder]
    inner = [entry for entry in entries(folder) if entry.is_dir() and not entry.is_symlink()]
    own = [entry for entry in entries(folder) if entry.is_file()]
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
        if (entry.name if entry.is_dir() else (holds_rows(entry) and table_name(entry)) or "").casefold()
        == name.casefold()
    ]


def _counts(path: Path, folder: Path) -> bool:
    is_shown = not any(is_hidden(Path(part)) for part in path.relative_to(folder).parts)
    return is_shown and not path.name.lower().endswith(_UNFINISHED)
