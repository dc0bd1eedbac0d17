"""Every version of an uploaded file, in a hidden folder beside it. The table's own file is a copy of one of them.

So nothing that replaces that file loses an upload, be it a new version, a restore or a job's output.
"""

import contextlib
import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from assay.workspace.model import NotFoundError

_VERSIONS = ".assay-versions"
_EARLIER = ".assay-earlier"
"""Earlier releases kept one version of each file here. It counts as version 0."""


@dataclass(frozen=True)
class UploadVersion:
    number: int
    written: datetime
    bytes: int
    is_current: bool


@dataclass(frozen=True)
class Versions:
    """The versions of one file. Those who change them must take turns."""

    folder: Path
    name: str

    @property
    def current(self) -> Path:
        return self.folder / self.name

    def listed(self) -> list[UploadVersion]:
        """Lists them, the newest first. None of them is current if a job has written the table's file."""
        current = _stamp(self.current)
        stamps = {number: stamp for number, file in self._files().items() if (stamp := _stamp(file))}
        return [
            UploadVersion(number, datetime.fromtimestamp(time / 1e9, UTC), size, (size, time) == current)
            for number, (size, time) in sorted(stamps.items(), reverse=True)
        ]

    def file(self, number: int) -> Path:
        if not (file := self._files().get(number)):
            raise NotFoundError(f"{self.name} has no version {number}. It may have been deleted meanwhile.")
        return file

    def add(self, file: Path) -> None:
        """Moves the file in, as the newest version."""
        own = self.folder / _VERSIONS / self.name
        own.mkdir(parents=True, exist_ok=True)
        file.replace(own / str(max(self._files(), default=0) + 1))

    def keep_current(self) -> None:
        """Makes the table's file a version too, unless it is a copy of one."""
        if self.current.exists() and not any(version.is_current for version in self.listed()):
            self.add(self.current)

    def delete_all(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.folder / _VERSIONS / self.name)
        (self.folder / _EARLIER / self.name).unlink(missing_ok=True)

    def _files(self) -> dict[int, Path]:
        files = {
            int(file.name): file for file in (self.folder / _VERSIONS / self.name).glob("*") if file.name.isdecimal()
        }
        earlier = self.folder / _EARLIER / self.name
        return {0: earlier, **files} if earlier.is_file() else files


def copy_into(file: Path, folder: Path) -> Path:
    """Copies the file with its time of change. `Versions` recognises a copy by that time and its size."""
    return Path(shutil.copy2(file, folder / "copy"))


def version_before(versions: list[UploadVersion]) -> UploadVersion | None:
    """Returns the version before the current one, or the newest if none is current."""
    start = next((place + 1 for place, version in enumerate(versions) if version.is_current), 0)
    return next(iter(versions[start:]), None)


def _stamp(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns
