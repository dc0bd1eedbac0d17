"""What a run may reach. Its steps ask it as their `Host`, and its readers and rules as the process's `Reach`."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from assay.errors import AssayError
from assay.hub.places import default_work
from assay.jobs.host import LocalHost, is_url
from assay.reach import Reach, RegisteredSource, registered
from assay.sources.databases.kinds import split_file_url
from assay.sources.databases.urls import may_hold_password
from assay.workspace.model import NotAllowedError
from assay.workspace.places.bounds import RunBounds
from assay.workspace.places.locations import lies_in, named_location
from assay.workspace.places.published import is_table, published_location

_SIDE_FILES = ("-wal", "-shm", "-journal", ".wal")
_INERT_DOTS = "\N{TWO DOT LEADER}"


class Unconfined(Reach):
    """The reach of a local command's run: all that its user may reach, and registered sources by name."""

    def __init__(self, bounds: RunBounds, folder: Path | None, uploads: Mapping[str, str]):
        """Relative paths start at `folder`. `uploads` holds the text of rules files that came with the job."""
        self._bounds, self._folder = bounds, folder
        self._names: dict[str, str] = {}
        self._uploads = {self._upload_path(name): text for name, text in uploads.items()}

    def source(self, text: str) -> str | Path:
        return LocalHost(self._folder or Path()).source(text)

    def path(self, text: str) -> Path:
        if (upload := self._upload_path(text)) in self._uploads:
            return upload
        host = LocalHost(self._folder or Path())
        return host.path(registered(text, host.folder) or text) if "/" in text else host.path(text)

    def home(self) -> Path:
        return self._bounds.home

    def work_folder(self, context_id: str, parent: str | None) -> Path:
        if parent:
            return self.path(parent) / context_id
        self.grant(folder := default_work(self.home()) / context_id)
        return folder

    def named(self, text: str) -> str | None:
        if text in self._bounds.refused:
            raise NotAllowedError(self._bounds.refused[text])
        location = named_location(text, lambda name: self._bounds.folders.get(name) or self._bounds.databases.get(name))
        if location:
            self._names[location] = text.partition("/")[0]
        return location

    def source_at(self, location: str) -> RegisteredSource | None:
        """Where several sources hold a location, the one that was named counts, or else the innermost folder."""
        bounds = self._bounds
        if is_url(location):
            names = [name for name, url in bounds.databases.items() if url == location]
        else:
            names = [name for name, folder in bounds.folders.items() if lies_in(folder, location, bounds.home)]
        if (named := self._names.get(location)) in names:
            return bounds.source(named)
        return bounds.source(max(names, key=lambda name: len(bounds.folders.get(name, "")))) if names else None

    def published(self, text: str) -> str | None:
        return published_location(text, self._bounds.copies)

    def uploaded(self, path: Path) -> str | None:
        return self._uploads.get(path)

    def grant(self, folder: Path) -> None:
        """Lets the run use this one folder of the workspace's own."""

    def admit_store(self, folder: Path) -> None:
        """Refuses a folder of Delta tables that the run may not read and write. It need not exist yet."""

    def _upload_path(self, name: str) -> Path:
        return (self._folder or Path()) / name


class Confined(Unconfined):
    """Allows only registered sources, and reading what table groups publish. The workspace's own files are refused."""

    is_confined = True

    def __init__(self, bounds: RunBounds, folder: Path | None, uploads: Mapping[str, str]):
        self._bounds = bounds
        self._home = _real(bounds.home) or bounds.home
        self._roots = set(filter(None, map(_real, bounds.folders.values())))
        self._database_files = set(map(_real, filter(None, map(_file_of, bounds.databases.values()))))
        self._own_files = {_identity(file) for file in self._home.glob("*")} - {None}
        self._copies = {Path(target): group for group, target in bounds.copies.items()}
        self._granted: set[Path] = set()
        super().__init__(bounds, folder, uploads)

    def source(self, text: str) -> str | Path:
        if (url := self.named(text)) and is_url(url):
            self.admit(url)
            return url
        if file_url := split_file_url(text):
            scheme, file = file_url
            return scheme + quote(str(self._inside(unquote(file))))
        if text == "-" or is_url(text):
            raise _not_registered(text)
        if not (url or (self._folder and self.is_taken(text, self._folder))) and (copy := self.published(text)):
            return Path(copy)
        return self._inside(text)

    def path(self, text: str) -> Path:
        return upload if (upload := self._upload_path(text)) in self._uploads else self._inside(text)

    def allows(self, path: Path) -> bool:
        real = _real(path)
        if real is None:
            return False
        around = [real, *real.parents]
        return not self._granted.isdisjoint(around) or not (self._is_own(real) or self._roots.isdisjoint(around))

    def grant(self, folder: Path) -> None:
        self._granted.add(_real(folder) or folder)

    def admit_store(self, folder: Path) -> None:
        """Other runs may write there too, so neither its links nor its tables' logs are trusted."""
        self.admit(folder)
        for parent, folders, files in os.walk(folder):
            entries = (Path(parent, name) for name in (*folders, *files))
            if any(entry.is_symlink() and not entry.resolve().is_relative_to(folder) for entry in entries):
                raise NotAllowedError(f"{parent} holds a link that leads out of the group's target. Remove it.")
            if "_delta_log" in folders:
                self.admit(Path(parent))

    def admit(self, source: str | Path) -> None:
        if isinstance(source, str) and (source == "-" or is_url(source)):
            if (file := _file_of(source)) is None:
                if source not in self._bounds.databases.values():
                    raise _not_registered(source)
                return
            source = file
        real = _real(source)
        if (
            real
            and not self.allows(real)
            and (real in self._copies or (real.parent in self._copies and is_table(real)))
        ):
            self._admit_published(real)
            return
        if real is None or not (self.allows(real) or (real in self._database_files and not self._is_own(real))):
            raise self._outside(source)
        self._admit_parts(source, _side_links(real))
        if os.path.isdir(real / "_delta_log"):  # noqa: PTH112 - it never raises
            from assay.workspace.places.delta_files import files_of

            self._admit_parts(source, files_of(real))

    def _admit_published(self, folder: Path) -> None:
        """Readers get in here, while `allows` keeps writers out. Each table of a whole copy is admitted in its turn."""
        from assay.workspace.places.delta_files import files_of

        parts = () if folder in self._copies else map(_real, files_of(folder))
        if not all(part and part.is_relative_to(folder) for part in parts):
            raise NotAllowedError(f"{folder} draws on a file outside itself. Let only its table group write there.")

    def _admit_parts(self, source: object, parts: Iterable[Path]) -> None:
        """Refuses a source unless the files that a library would open for it by itself are allowed too."""
        if not all(map(self.allows, parts)):
            raise NotAllowedError(f"{source} draws on a file outside the registered folders. Copy that file in.")

    def _inside(self, text: str) -> Path:
        """Returns an allowed path, with links and `..` resolved but for its last part, which names its table.

        A pattern then matches only below the folder that was allowed.
        """
        if is_url(named := self.named(text) or "") or is_url(text):
            raise AssayError("A file is needed here, and no database.")
        path = Path(named) if named else (self._folder or Path()) / text
        if not (path.is_absolute() and self.allows(path) and (parent := _real(path.parent))):
            raise self._outside(text)
        if self._is_own(path.resolve()):  # a granted folder is for Assay's own use, and no file may name it
            raise self._outside(text)
        self._admit_parts(text, _side_links(path.resolve()))
        return Path(os.path.normpath(parent / path.name))

    def _upload_path(self, name: str) -> Path:
        """A rules file whose name is out of reach gets a path that can be neither opened nor made."""
        with contextlib.suppress(AssayError):
            return self._inside(name)
        return Path(os.devnull, name.replace("..", _INERT_DOTS).lstrip("/"))

    def _is_own(self, real: Path) -> bool:
        return real.is_relative_to(self._home) or _identity(real) in self._own_files

    def _outside(self, path: object) -> NotAllowedError:
        if may_hold_password(str(path)):
            return _not_registered(str(path))
        for target, group in self._copies.items():
            is_in_the_home = target.is_relative_to(self._home) and Path(str(path)).is_relative_to(target)
            if is_in_the_home or str(path).partition("/")[0] == group:  # registering a folder would not help
                return NotAllowedError(
                    f"{path} belongs to the table group {group!r}. A run may only read its published tables, "
                    f"as {group}/TABLE."
                )
        return NotAllowedError(
            f"{path} is no registered source, and lies in no registered folder that runs may use. Write a whole path "
            "or SOURCE/FILE, with no link that leads out, or have an admin register it with `assay source add`."
        )


def as_written(message: str) -> str:
    """Returns the message with uploaded files under the names that their job gives them."""
    return re.sub(rf"{os.devnull}/(\S*)", lambda path: path[1].replace(_INERT_DOTS, ".."), message)


def _not_registered(text: str) -> NotAllowedError:
    """Returns a refusal that does not repeat the URL, which may hold a password."""
    if text == "-":
        return NotAllowedError("A run on a server has no standard input. Name a registered source.")
    return NotAllowedError("A run on a server takes no database URL. Have an admin register it, and give its name.")


def _file_of(url: str) -> Path | None:
    if not (file_url := split_file_url(url)):
        return None
    _, file = file_url
    return Path(unquote(file))


def _real(path: str | Path) -> Path | None:
    """Resolves a path, or returns None. After a loop of links, `realpath` would leave the rest unresolved."""
    try:
        real = os.path.realpath(path)
        return Path(real) if os.path.realpath(real) == real else None
    except (ValueError, OSError):
        return None


def _identity(path: Path) -> tuple[int, int] | None:
    """Returns the device and inode, which all hard links to a file share."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _side_links(path: Path) -> list[Path]:
    return [side for ending in _SIDE_FILES if os.path.islink(side := Path(f"{path}{ending}"))]  # noqa: PTH114
