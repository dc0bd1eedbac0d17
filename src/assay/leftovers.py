"""Clears up what a killed process leaves: its scratch folder, its unfinished outputs, and folders made for them.

These are listed in a journal before they are made, and the journal is locked for as long as they are in use. So whoever
finds a journal that is not locked may remove what it lists.
"""

import contextlib
import glob
import os
import shutil
import stat
import tempfile
from pathlib import Path
from typing import Self

from assay import locks

_PREFIX = "assay-"
_JOURNAL_PREFIX = "assay-journal-"
_own: set[str] = set()
"""`sweep` must not open this process's journals: on NFS it would be granted their locks again, and then lose both."""


class Journal:
    """A locked list of paths to remove, kept in `folder` or else in the temporary folder. A `with` block clears it."""

    def __init__(self, folder: Path | None = None) -> None:
        temporary = Path(tempfile.gettempdir()).resolve()
        if folder:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path = (folder or temporary) / f"{_JOURNAL_PREFIX}{os.urandom(8).hex()}"
        self.scratch = temporary / f"{_PREFIX}{os.urandom(8).hex()}"
        """A private folder for temporary files."""
        _own.add(self._path.name)
        self._file = os.fdopen(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", buffering=0)
        try:
            with contextlib.suppress(ImportError, OSError):  # where nothing can be locked, nothing is swept either
                locks.lock(self._file)
            self.note(self.scratch)
            self.scratch.mkdir(mode=0o700)
        except BaseException:
            self.clear()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def note(self, path: Path) -> None:
        """Lists a file for removal, together with any beside it whose names start with its name."""
        self._file.write(os.fsencode(path) + b"\0")

    def note_folder(self, path: Path) -> None:
        """Lists a folder, which is removed only if it is empty by then."""
        self._file.write(os.fsencode(path) + b"/\0")

    def clear(self) -> None:
        """Removes all that this process or a forked one has noted, and then the journal."""
        shutil.rmtree(self.scratch, ignore_errors=True)  # even if a cleaner of old files took the journal
        with self._file, contextlib.suppress(OSError):
            _remove_noted(self._path.read_bytes())
        with contextlib.suppress(OSError):
            self._path.unlink()
        _own.discard(self._path.name)


def sweep(folder: Path | None = None) -> None:
    """Clears up after this user's processes that have died. It looks in `folder`, or else in the temporary folder."""
    if not locks.has_locks():
        return
    with contextlib.suppress(OSError):
        journals = folder or Path(tempfile.gettempdir())
        for name in os.listdir(journals):  # noqa: PTH208 - the folder may hold very many names
            if (folder or name.startswith(_JOURNAL_PREFIX)) and name not in _own:
                with contextlib.suppress(OSError):
                    _clear_if_abandoned(journals / name)


def _clear_if_abandoned(journal: Path) -> None:
    """Anyone may put a file into the temporary folder, so a journal counts only if this user wrote it."""
    with os.fdopen(os.open(journal, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK), "r+b", buffering=0) as file:
        status = os.fstat(file.fileno())
        is_ours = stat.S_ISREG(status.st_mode) and status.st_uid == os.geteuid() and status.st_nlink == 1
        if is_ours and status.st_size and locks.try_lock(file):  # an empty one is about to be locked
            _remove_noted(file.read())
            journal.unlink()


def _remove_noted(entries: bytes) -> None:
    noted = [os.fsdecode(entry) for entry in entries.split(b"\0")[:-1]]
    if not noted or not Path(noted[0]).name.startswith(_PREFIX):  # then this is not one of Assay's journals
        return
    shutil.rmtree(noted.pop(0), ignore_errors=True)
    for aside in (Path(path) for path in noted if not path.endswith("/")):
        for file in aside.parent.glob(glob.escape(aside.name) + "*"):  # a database has its own journal beside it
            with contextlib.suppress(OSError):
                file.unlink()
    for folder in (Path(path) for path in reversed(noted) if path.endswith("/")):
        with contextlib.suppress(OSError):  # a folder that holds an output stays
            folder.rmdir()
