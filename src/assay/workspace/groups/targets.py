"""Where a group reads and writes, and whether it may.

A target is resolved and judged when the group is stored. A confined run judges its folder again, as links may change.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from assay.errors import AssayError
from assay.ingest.model import Copy
from assay.workspace.model import NotAllowedError, NotFoundError
from assay.workspace.places.bounds import RunBounds
from assay.workspace.places.published import is_bucket, target_of

if TYPE_CHECKING:
    from assay.ingest.group import Group
    from assay.workspace.places.confinement import Unconfined


def has_log(location: str) -> bool:
    """Says whether a group can follow the database at this location in mode `log`."""
    from assay.sources.databases.kinds import kind_of_url

    kind = kind_of_url(location)
    return bool(kind and kind.has_log)


def overlap(target: str, other: str) -> bool:
    """Says whether either target lies in the other. Letter case is ignored, as some file systems do."""
    first, second = (PurePosixPath(each.casefold()) for each in (target, other))
    return first.is_relative_to(second) or second.is_relative_to(first)


def resolved_target(group: "Group", host: "Unconfined", bounds: RunBounds) -> str | None:
    """Returns the target as it is stored: a real path, an S3 URL, or None for the group's folder in the workspace."""
    if group.target is None or is_bucket(group.target):
        if group.target and {".", "..", ""} & set(group.target.rstrip("/").split("/")[2:]):
            raise AssayError("Write the target with no empty part, and no . or .. between its slashes.")
        return group.target and group.target.rstrip("/")
    if "://" in (named := host.named(group.target) or group.target):
        raise AssayError(f"The target {group.target} is a database. Name a folder, or s3://BUCKET/PREFIX.")
    folder = Path(os.path.realpath(host.path(named)))
    if overlap(str(folder), str(bounds.home)):
        raise AssayError("The target would hold, or lie among, the workspace's own files. Leave `target` out.")
    if group.source in bounds.folders and Path(bounds.folders[group.source]).is_relative_to(folder):
        raise AssayError("The target would hold the source. Give the group a folder of its own.")
    if os.path.isfile(folder):  # noqa: PTH113 - it never raises
        raise AssayError(f"The target {folder} is a file. Give the group a folder of its own.")
    return str(folder)


def sources_used(group: "Group", target: str | None, bounds: RunBounds) -> list[str]:
    written = [target or "", *(table.export.to for table in group.tables if table.export)]
    named = {group.source, *(place.partition("/")[0] for place in written)} & {*bounds.folders, *bounds.databases}
    around = {name for name, root in bounds.folders.items() for place in written if Path(place).is_relative_to(root)}
    return sorted({group.source} | named | around)


def faults_of_tables(group: "Group", host: "Unconfined", bounds: RunBounds) -> Iterator[tuple[int, str, AssayError]]:
    """Yields the line, the table's name and the error for each table that the group may not read or export so."""
    for table in group.tables:
        try:
            pattern = table.files or table.name
            if group.source in bounds.folders and re.search(r"^[/~]|(^|/)\.\.(/|$)", pattern):
                raise NotAllowedError(f"{pattern} leads out of the source. Write a path inside {group.source}.")
            if table.mode == "log" and not has_log(bounds.databases.get(group.source, "")):
                raise AssayError("Mode log needs PostgreSQL. Use mode watermark with `deletes: true`, or mode full.")
            if table.export:
                to = host.source(table.export.to)
                source = bounds.folders.get(group.source)
                file = Path(host.named(table.export.to) or to)
                if source and not table.export.table and file.resolve().is_relative_to(Path(source).resolve()):
                    raise AssayError(f"{table.export.to} lies in the group's own source. Export to another folder.")
        except AssayError as error:
            yield table.line, table.name, error


def copy_of(group: "Group", stored_target: str | None, host: "Unconfined", bounds: RunBounds) -> Copy:
    """Returns the group's copy without its source and rules, which not all work needs."""
    target = target_of(bounds.home, group.name, stored_target)
    if stored_target is None:
        host.grant(Path(target))
    elif not is_bucket(target):
        host.admit_store(Path(target))
    return Copy(group, target, locate=host.source)


def source_of(name: str, host: "Unconfined", bounds: RunBounds) -> str | Path:
    if "/" in name or (location := host.named(name)) is None:
        raise NotFoundError(f"The source {name!r} is no longer registered. See `assay source list`.")
    host.admit(location)
    return Path(location) if name in bounds.folders else location
