"""What this process may touch.

A command acts as its user, and has no limits. A workspace's run has a process to itself, and sets its limits here once:
so they hold for every reader, also for one that makes its own `ReadContext`.
"""

import os
from pathlib import Path


class Reach:
    def named(self, text: str) -> str | None:
        """The path or URL that a registered source's name stands for."""
        return None

    def published(self, text: str) -> str | None:
        """The folder that a table group's `GROUP` or `GROUP/TABLE` stands for. It is only for reading."""
        return None

    def advice(self) -> str:
        """What to add when a source is not found."""
        return ""

    def uploaded(self, path: Path) -> str | None:
        """The text of a YAML file that came with a stored job."""
        return None

    def allows(self, path: Path) -> bool:
        return True

    def is_taken(self, text: str, folder: Path) -> bool:
        """Whether the text starts with the name of something in `folder`."""
        return os.path.lexists(first := folder / text.partition("/")[0]) and self.allows(first)

    def admit(self, source: str | Path) -> None:
        """Readers call this before they open a path, a URL or `-`. It raises `AssayError` for one out of reach."""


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


def registered(text: str, folder: Path = Path()) -> str | None:
    """What a registered source's name stands for, unless something in `folder` has that name."""
    return None if current.is_taken(text, folder) else current.named(text)


def readable(text: str, folder: Path = Path()) -> str | None:
    """As `registered`, or else what a table group's name stands for."""
    return None if current.is_taken(text, folder) else current.named(text) or current.published(text)
