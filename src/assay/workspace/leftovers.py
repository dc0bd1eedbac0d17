"""What a killed run would leave on this machine: its scratch folder, outputs written aside, and their new folders.

Each run lists them in a journal before it makes them, and holds a lock on that for as long as it lives.
"""

import contextlib
import fcntl
import glob
import os
import secrets
import shutil
import tempfile
from pathlib import Path


class Journal:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path = folder / secrets.token_hex(8)
        self._file = self._path.open("xb", buffering=0)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self.scratch = Path(tempfile.gettempdir()).resolve() / f"assay-run-{self._path.name}"
        self.note(self.scratch)
        self.scratch.mkdir(mode=0o700)

    def note(self, path: Path) -> None:
        self._file.write(os.fsencode(path) + b"\0")

    def note_folder(self, path: Path) -> None:
        self._file.write(os.fsencode(path) + b"/\0")

    def clear(self) -> None:
        _clear(self._path)


def sweep(folder: Path) -> None:
    """Clears up after runs of which no process is left, as after a power cut."""
    for journal in folder.glob("*"):
        with contextlib.suppress(OSError), journal.open("r+b") as file:
            if file.read(1):  # an empty one is about to be locked
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _clear(journal)


def _clear(journal: Path) -> None:
    scratch, *noted = map(os.fsdecode, journal.read_bytes().split(b"\0")[:-1])
    shutil.rmtree(scratch, ignore_errors=True)
    for aside in (Path(path) for path in noted if not path.endswith("/")):
        for file in aside.parent.glob(glob.escape(aside.name) + "*"):  # a database has its own journal beside it
            with contextlib.suppress(OSError):
                file.unlink()
    for folder in (Path(path) for path in reversed(noted) if path.endswith("/")):
        with contextlib.suppress(OSError):  # it holds an output
            folder.rmdir()
    journal.unlink()
