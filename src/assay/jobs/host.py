"""What a job may reach outside itself. Steps name every source and file through their host."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from assay import reach
from assay.errors import AssayError


class Host(Protocol):
    """Turns the names in a job into paths and URLs. A workspace's run has one that refuses what is out of its reach."""

    def source(self, text: str) -> str | Path:
        """Returns the path or URL of a SOURCE to read, or of a database to write to."""

    def path(self, text: str) -> Path:
        """Returns the path of a file to read or write."""

    def home(self) -> Path:
        """Returns the workspace's folder, which holds the hubs."""

    def work_folder(self, context_id: str, parent: str | None) -> Path:
        """Returns a work directory of mpxdata. By default it lies in the workspace's home."""


@dataclass(frozen=True)
class LocalHost:
    """Acts as its user, who may name any path or URL. Relative paths start at the job's folder."""

    folder: Path

    def source(self, text: str) -> str | Path:
        from assay.sources.databases.kinds import split_file_url  # It loads Arrow, which `find_home` does without.

        if file_url := split_file_url(text):
            prefix, path = file_url
            return prefix + str(self.path(path))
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
        from assay.hub.places import default_work  # every command imports this module, and few need a hub

        return (self.path(parent) if parent else default_work(self.home())) / context_id


def find_home() -> Path:
    """Returns the workspace's folder. A job that runs without a workspace keeps its hubs there too."""
    import platformdirs

    home = os.environ.get("ASSAY_HOME") or platformdirs.user_data_path("assay", appauthor=False)
    return Path(home).expanduser().resolve()


def is_url(text: str) -> bool:
    return bool(re.match(r"[\w+:]{2,}://", text))
