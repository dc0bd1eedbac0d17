"""Where a group's tables lie. Paths are below the target, and a write has reached the disk when it returns."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from assay import locks
from assay.errors import AssayError

if TYPE_CHECKING:
    import pyarrow as pa

ASIDE = ".aside-"


class Storage(Protocol):
    def try_lock(self, path: str) -> contextlib.AbstractContextManager[bool]:
        """Tries to take a lock, and tells whether it did. The lock lasts until the block or the process ends."""

    def read(self, path: str) -> bytes | None: ...

    def read_guarded(self, path: str) -> bytes | None:
        """Reads a file, and remembers its version for `replace_guarded`."""

    def replace_guarded(self, path: str, content: bytes) -> None:
        """Replaces a file all at once, and only if no other run has replaced it since this one read it."""

    def write(self, path: str, content: "bytes | pa.Buffer") -> None:
        """Writes a file that nothing refers to yet, so it need not appear all at once."""

    def create(self, path: str, content: bytes) -> bool:
        """Makes a file all at once. The result is False if the name is taken."""

    def open(self, path: str, size: int) -> "pa.NativeFile": ...

    def names(self, folder: str) -> list[str]:
        """Lists the files directly in a folder."""

    def delete(self, path: str) -> None: ...

    def delta_options(self) -> dict[str, str]: ...

    def explained(self) -> contextlib.AbstractContextManager[None]:
        """Turns this storage's errors into ones for users."""


def storage_at(target: str) -> Storage:
    if not target.startswith("s3://"):
        if re.search(r"%[0-9a-fA-F]{2}|\\", target):
            raise AssayError(f"deltalake cannot open {target}, for its \\ or the likes of %20. Choose another target.")
        return Folder(Path(target))
    from assay.ingest.bucket import Bucket

    return Bucket(target)


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    @contextlib.contextmanager
    def try_lock(self, path: str) -> Iterator[bool]:
        self._make((self._root / path).parent)
        with (self._root / path).open("ab") as file:
            yield locks.try_lock(file)

    def read(self, path: str) -> bytes | None:
        try:
            return (self._root / path).read_bytes()
        except FileNotFoundError:
            return None

    read_guarded = read  # the lock cannot be lost

    def replace_guarded(self, path: str, content: bytes) -> None:
        self._aside(self._root / path, content).replace(self._root / path)
        _sync((self._root / path).parent)

    def write(self, path: str, content: "bytes | pa.Buffer") -> None:
        self._fill(self._root / path, content)
        _sync((self._root / path).parent)

    def create(self, path: str, content: bytes) -> bool:
        aside = self._aside(self._root / path, content)
        try:
            (self._root / path).hardlink_to(aside)
        except FileExistsError:
            return False
        finally:
            aside.unlink()
        _sync(aside.parent)
        return True

    def open(self, path: str, size: int) -> "pa.NativeFile":
        import pyarrow as pa

        return pa.OSFile(str(self._root / path))

    def names(self, folder: str) -> list[str]:
        try:
            return [entry.name for entry in os.scandir(self._root / folder) if not entry.is_dir()]
        except FileNotFoundError:
            return []

    def delete(self, path: str) -> None:
        (self._root / path).unlink(missing_ok=True)

    def delta_options(self) -> dict[str, str]:
        return {}

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise AssayError(f"Cannot use {error.filename or self._root}: {error.strerror or error}.") from None

    def _aside(self, path: Path, content: bytes) -> Path:
        """It is named after its file, so that the next run replaces one that a killed run has left."""
        aside = path.with_name(ASIDE + path.stem)
        aside.unlink(missing_ok=True)
        self._fill(aside, content)
        return aside

    def _fill(self, path: Path, content: "bytes | pa.Buffer") -> None:
        self._make(path.parent)
        with path.open("xb") as file:
            try:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            except OSError:
                path.unlink()  # the disk may be full
                raise

    def _make(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make(folder.parent)
            folder.mkdir(exist_ok=True)
            _sync(folder.parent)


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
