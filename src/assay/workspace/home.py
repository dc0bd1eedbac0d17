"""Where the workspace is. Asking costs next to nothing, and makes nothing."""

import os
from pathlib import Path

import platformdirs

DATABASE_FILE = "workspace.sqlite"


def find_home() -> Path:
    home = os.environ.get("ASSAY_HOME") or platformdirs.user_data_path("assay", appauthor=False)
    return Path(home).expanduser().resolve()


def database_url() -> str | None:
    return os.environ.get("ASSAY_DATABASE_URL") or None


def has_workspace() -> bool:
    return bool(database_url()) or os.path.isfile(find_home() / DATABASE_FILE)  # noqa: PTH113 - it never raises
