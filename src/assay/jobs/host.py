"""What a job may reach outside itself. Steps name every source and file through their host."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from assay import reach
from assay.errors import AssayError
from assay.hub.places import default_work


class Host(Protocol):
    def source(self, text: str) -> str | Path:
        """A SOURCE to read, or a database to write to."""

    def path(self, text: str) -> Path:
        """A file to read or write."""

    def home(self) -> Path:
        """The workspace's, which holds the hubs."""

    def work_folder(self, context_id: str, parent: str | None) -> Path:
        """A work directory of mpxdata. By default it lies in the workspace's home."""


@dataclass(frozen=True)
class LocalHost:
    """Acts as its user, who may name any path or URL. Relative paths start at the job's folder."""

    folder: Path

    def source(self, text: str) -> str | Path:
        if database_file := re.fullmatch(r"((?:sqlite|duckdb)[^:/]*:///)(.*)", text):
            return database_file[1] + str(self.path(database_file[2]))
        if text == "-" or is_url(text):
            return text
        return reach.readable(text, self.folder) or self.path(text)

    def path(self, text: str) -> Path:
        if is_url(text):  # it may hold a password, and so is not repeated
            raise AssayError("A file is needed here, and no URL. Download it, and give its path.")
        return self.folder / Path(text).expanduser()

    def home(self) -> Path:
        if os.environ.get("ASSAY_URL"):
            raise AssayError(
                "The hub is on the server in ASSAY_URL. Store the job with `assay job add`, and run it there."
            )
        return find_home()

    def work_folder(self, context_id: str, parent: str | None) -> Path:
        return (self.path(parent) if parent else default_work(self.home())) / context_id


def find_home() -> Path:
    """The workspace's. A job that runs without a workspace keeps its hubs there too."""
    import platformdirs

    home = os.environ.get("ASSAY_HOME") or platformdirs.user_data_path("assay", appauthor=False)
    return Path(home).expanduser().resolve()


def is_url(text: str) -> bool:
    return bool(re.match(r"[\w+:]{2,}://", text))
