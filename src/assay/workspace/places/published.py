"""A group's published tables, by name: `sales/people`, or `sales` for all of them."""

import os
from collections.abc import Mapping
from pathlib import Path

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.store.schema.groups import groups

OWN_FOLDERS = "ingest"
"""The folder in the workspace's home that holds the copies of groups without a target."""


def target_of(home: Path, group: str, stored: str | None) -> str:
    return stored or str(home / OWN_FOLDERS / group)


def is_bucket(target: str | None) -> bool:
    return bool(target and target.startswith("s3://"))


def copies_of(connection: sa.Connection, home: Path) -> dict[str, str]:
    """A stored target was resolved when it was allowed, so a link put in its place leads to no copy."""
    rows = connection.execute(sa.select(groups.c.name, groups.c.target))
    return {name: target or os.path.realpath(target_of(home, name, None)) for name, target in rows}


def is_table(folder: Path) -> bool:
    return os.path.isdir(folder / "_delta_log")  # noqa: PTH112 - it never raises


def published_location(text: str, copies: Mapping[str, str]) -> str | None:
    """Only ever a folder that exists. The files in it are no tables: some hold rows that no switch has published."""
    group, _, table = text.rstrip("/").partition("/")
    if (target := copies.get(group)) is None:
        return None
    if is_bucket(target):
        raise AssayError(f"The table group {group!r} is in S3. Read it by URL, with no server: {target}/TABLE.")
    folders = sorted(Path(target).glob("[!_.]*/"))
    published = [folder.name for folder in folders if is_table(folder)]
    if table in published or (not table and published and len(published) == len(folders)):
        return str(Path(target, table))
    if not published:
        raise AssayError(f"The table group {group!r} has published nothing yet. See `assay ingest status`.")
    names = ", ".join(f"{group}/{name}" for name in published)
    raise AssayError(f"{text} is no published table. The table group {group!r} has these, only to be read: {names}.")
