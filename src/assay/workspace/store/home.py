"""Finds the workspace without opening or creating it. Every command asks, so this imports nothing heavy."""

import os

from assay.jobs.host import find_home as find_home

DATABASE_FILE = "workspace.sqlite"


def database_url() -> str | None:
    return os.environ.get("ASSAY_DATABASE_URL") or None


def has_workspace() -> bool:
    return bool(database_url()) or os.path.isfile(find_home() / DATABASE_FILE)  # noqa: PTH113 - it never raises
