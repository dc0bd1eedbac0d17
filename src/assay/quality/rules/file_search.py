"""Lists the files below a folder, or that fit a pattern, within the run's reach and up to a limit."""

import glob
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from assay import reach
from assay.documents import MOST_BYTES
from assay.errors import AssayError

MOST_FILES = 200_000
_GENERATED = ("target", "dbt_packages", "dbt_modules", "uncommitted", "node_modules", "venv", "site-packages")
"""These folders hold copies, results and other projects."""


def files_fitting(pattern: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return _files(pattern, map(Path, glob.iglob(str(pattern), recursive=True)), suffixes)  # noqa: PTH207


def files_below(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return _files(folder, _walked(folder), suffixes)


def start_of(path: Path) -> bytes:
    """Reads enough of a file to tell whether it is too large."""
    try:
        with reach.open_file(path) as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise _cannot_read(path, error) from None


def _files(origin: Path, paths: Iterable[Path], suffixes: tuple[str, ...]) -> list[Path]:
    reach.current.admit(origin)
    if len(listed := list(itertools.islice(paths, MOST_FILES + 1))) > MOST_FILES:
        raise AssayError(f"{origin} holds more than {MOST_FILES:,} files. Name the folder that has the rules.")
    fitting = (each for each in listed if each.suffix.lower() in suffixes and reach.current.allows(each))
    return sorted(filter(Path.is_file, fitting))


def _walked(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise _cannot_read(error.filename, error)

    for parent, folders, files in os.walk(folder, onerror=refuse):
        wanted = (name for name in folders if not name.startswith(".") and name not in _GENERATED)
        folders[:] = [name for name in wanted if reach.current.allows(Path(parent, name))]
        yield from (Path(parent, name) for name in files if not name.startswith("."))


def _cannot_read(path: object, error: OSError) -> AssayError:
    return AssayError(f"Cannot read {path}: {error.strerror or error}.")
