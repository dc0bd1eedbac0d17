"""What this process may read, and the one function that opens users' files.

A command acts as its user, and has no limits. A workspace's run has a process to itself, and sets `current` once, so
its limits hold for all the code that it calls. Every file that a user names is opened by `open_file`. A URL, a folder,
or a file that a library must open by name goes through the same check, `current.admit`, first.
`tests/test_reach.py` fails for code that opens a file in any other way.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

_TO_PASS_THROUGH = getattr(os, "O_PATH", os.O_RDONLY)
"""With Linux's O_PATH, a folder can be entered without the right to list it."""


class TableSettings(NamedTuple):
    """What a workspace keeps for one table: some fields of `ReadOptions`, and the text of its own rules file."""

    reading: Mapping[str, Any]
    rules: str


class RegisteredSource(NamedTuple):
    name: str
    folder: Path | None
    """None for a database."""
    tables: Mapping[tuple[str, str], TableSettings]
    """Those that have settings, by their name and by their name inside a file of several, which is otherwise empty."""


class Reach:
    """The limits of a process, and the names that it knows. This base class allows everything, and knows no names."""

    is_confined = False
    """Whether `admit` may refuse a path."""

    def admit(self, source: str | Path) -> None:
        """Raises `AssayError` if a path, a URL or `-` (standard input) is out of reach."""

    def allows(self, path: Path) -> bool:
        """Whether the path is in reach. Listings use it to pass over an entry without revealing that it exists."""
        return True

    def named(self, text: str) -> str | None:
        """Returns the path or URL that a registered source's name stands for."""
        return None

    def source_at(self, location: str) -> RegisteredSource | None:
        """Returns the registered source whose tables' settings hold at this path or URL."""
        return None

    def published(self, text: str) -> str | None:
        """Returns the folder that a table group's `GROUP` or `GROUP/TABLE` stands for. It is only for reading."""
        return None

    def uploaded(self, path: Path) -> str | None:
        """Returns the text of a YAML file that came with a stored job."""
        return None

    def advice(self) -> str:
        """Returns a sentence to add to the error when a source is not found."""
        return ""

    def is_taken(self, text: str, folder: Path) -> bool:
        """Whether the text starts with the name of something in `folder`, which then hides a source of that name."""
        first = folder / text.partition("/")[0]
        return os.path.lexists(first) and self.allows(first)


class Supervisor:
    """Whoever may kill this process, and must then clear up after it. A command has none."""

    def note_aside(self, path: Path) -> None:
        """Called before a file is made that must not outlast the process."""

    def note_folder(self, path: Path) -> None:
        """Called before a folder is made that must not outlast the process, unless it then holds something."""

    def note_published(self, output: str) -> None:
        """Called when an output has taken its place."""

    def before_publishing(self) -> None:
        """Called when a job's outputs are ready, before the first takes its place. It returns only if they may."""


current = Reach()
supervisor = Supervisor()


def open_file(path: Path) -> BinaryIO:
    """Opens a user's file for reading. It raises `AssayError` if the file is out of reach, or else as `open` does."""
    current.admit(path)
    if not current.is_confined:
        return path.open("rb")
    # Someone may put a link in the file's place after it was admitted. So a path without links is admitted too, and
    # opened in a way that fails if it has gained one.
    real = Path(os.path.realpath(path))
    current.admit(real)
    return open(real, "rb", opener=_without_following_links)


def _without_following_links(path: str, flags: int) -> int:
    root, *folders, name = Path(path).parts
    parent = os.open(root, _TO_PASS_THROUGH)
    try:
        for folder in folders:
            inner = os.open(folder, _TO_PASS_THROUGH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            os.close(parent)
            parent = inner
        return os.open(name, flags | os.O_NOFOLLOW, dir_fd=parent)
    except OSError as error:
        error.filename = path  # and not only the part at fault
        raise
    finally:
        os.close(parent)


def registered(text: str, folder: Path = Path()) -> str | None:
    """Returns what a registered source's name stands for, unless something in `folder` has that name."""
    return None if current.is_taken(text, folder) else current.named(text)


def readable(text: str, folder: Path = Path()) -> str | None:
    """Like `registered`, but it also knows the names of table groups, whose tables may only be read."""
    return None if current.is_taken(text, folder) else current.named(text) or current.published(text)
