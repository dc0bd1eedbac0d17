"""Finds the workspace without opening or creating it. Every command asks, so this imports nothing heavy."""

import contextlib
import os

from assay.jobs.host import find_home as find_home

DATABASE_FILE = "workspace.sqlite"


def database_url() -> str | None:
    return os.environ.get("ASSAY_DATABASE_URL") or None


def has_workspace() -> bool:
    return bool(database_url()) or os.path.isfile(find_home() / DATABASE_FILE)  # noqa: PTH113 - it never raises


def may_have_source(name: str) -> bool:
    """Asks a SQLite workspace directly. Importing SQLAlchemy would nearly double the time of a small command."""
    if not (has_workspace() and name.isprintable()):
        return False
    if database_url():
        return True
    import sqlite3

    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(find_home() / DATABASE_FILE)) as store:
        return bool(store.execute("SELECT 1 FROM sources WHERE name = ?", [name]).fetchone())
    return False
