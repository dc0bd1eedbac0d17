"""A group's file: validating it, changing one of its keys, and the copy that it describes."""

import contextlib
import dataclasses
import re
import sys
from collections.abc import Iterator
from typing import Any

import yaml

from assay.documents import Document
from assay.errors import AssayError, unknown_name
from assay.ingest import api
from assay.ingest.group import Group, group_in
from assay.ingest.model import Copy
from assay.workspace import documents
from assay.workspace.documents import check_rules, folder_of
from assay.workspace.groups import targets
from assay.workspace.model import NotAllowedError
from assay.workspace.names import LONGEST_NAME
from assay.workspace.places.bounds import RunBounds
from assay.workspace.places.confinement import Confined, Unconfined
from assay.workspace.places.published import is_bucket, target_of
from assay.workspace.runs import mail
from assay.workspace.runs.cron import next_firings


def parsed(text: str, file_name: str) -> tuple[Document, Group]:
    document = documents.parsed(text, file_name)
    return document, group_in(document)


def check_name(name: str) -> None:
    """Refuses a name that would not do for the group's folder."""
    if not (re.fullmatch(r"\w([\w .-]*[\w-])?", name) and len(name) <= LONGEST_NAME):
        raise AssayError(
            f"A group's name has at most {LONGEST_NAME} letters and digits, with only spaces or . _ - between them."
        )


def judged(
    document: Document, group: Group, files: dict[str, str], bounds: RunBounds, *, is_confined: bool
) -> dict[str, Any]:
    """Validates a group's file, and returns the columns that follow from it. No source or target is opened."""
    files = {name: text for name, text in files.items() if name == group.rules}
    host = _host(str(document.path), files, bounds, is_confined)

    @contextlib.contextmanager
    def blaming(key: str) -> Iterator[None]:
        try:
            yield
        except AssayError as error:
            raise type(error)(document.error(document.root.lines.get(key, 1), error)) from None

    with blaming("name"):
        check_name(group.name)
    with blaming("source"):
        if group.source not in (known := sorted([*bounds.folders, *bounds.databases, *bounds.refused])):
            raise AssayError(f"{unknown_name('source', group.source, known)} `assay source add` registers one.")
        targets.source_of(group.source, host, bounds)
    with blaming("target"):
        target = targets.resolved_target(group, host, bounds)
    if fault := next(targets.faults_of_tables(group, host, bounds), None):
        line, table, error = fault
        raise type(error)(document.error(line, error, table))
    if group.rules and files:
        check_rules(files[group.rules], group.rules)
    elif group.rules:
        with blaming("rules"):
            if not host.path(group.rules).is_file():
                raise AssayError(f"There is no rules file {group.rules}.")
    with blaming("timezone"):
        next_firings("@daily", group.timezone, 1)
    with blaming("schedule"):
        for cron in group.schedule.lines().values():
            next_firings(cron, group.timezone, 1)
    with blaming("notify"):
        notify = mail.recipients(group.notify)
    return {
        **{key: getattr(group, key) for key in ("name", "description", "source", "timezone")},
        "files": files,
        "target": target,
        "uses": targets.sources_used(group, target, bounds),
        "tables": [table.name for table in group.tables],
        "notify": notify,
        "overdue_seconds": None if group.overdue is None else group.overdue.total_seconds(),
    }


def stored_copy(row: Any, bounds: RunBounds, *, is_confined: bool, with_source: bool = False) -> Copy:
    """Returns a stored group's copy, for work that is quick enough to need no run."""
    _, group = parsed(row.text, row.file_name)
    host = _host(row.file_name, row.files, bounds, is_confined)
    if is_confined and row.target and not is_bucket(row.target):
        host.path(row.target)
    copy = Copy(group, target_of(bounds.home, row.name, row.target))
    return dataclasses.replace(copy, source=targets.source_of(group.source, host, bounds)) if with_source else copy


def has_slot(group: Group) -> bool:
    return any(table.mode == "log" for table in group.tables)


def release_slot(row: Any, bounds: RunBounds) -> bool:
    """Drops the group's replication slot, and says whether it had one. The target is not touched."""
    if not has_slot(parsed(row.text, row.file_name)[1]):
        return False
    try:
        return api.release(stored_copy(row, bounds, is_confined=False, with_source=True))
    except NotAllowedError:  # it is the workspace's own database, where no run has made one
        return False
    except AssayError as error:
        raise AssayError(
            f"The replication slot of {row.name!r} could not be released, so nothing was changed. {error} "
            "If that database is gone for good, `assay ingest remove --keep-slot` removes the group without asking it."
        ) from None


def _host(file_name: str, files: dict[str, str], bounds: RunBounds, is_confined: bool) -> Unconfined:
    return (Confined if is_confined else Unconfined)(bounds, folder_of(file_name), files)


def with_entry(text: str, key: str, value: object) -> str:
    """Returns the text with `key` set to `value`. A new key goes before `tables`."""
    root: Any = yaml.compose(text, yaml.BaseLoader)
    old = yaml.load(text, yaml.BaseLoader)
    if old.get(key) == value:
        return text
    entry = yaml.safe_dump({key: value}, default_flow_style=True, sort_keys=False, width=sys.maxsize).strip()[1:-1]
    entries = {name.value: (name.start_mark, node) for name, node in root.value}
    with contextlib.suppress(KeyError, yaml.YAMLError):
        if key in entries:
            start, node = entries[key]
            edited = text[: start.index] + entry + text[_end_of(node) :]
        else:
            start, _ = entries["tables"]
            line_break = "\r\n" if "\r\n" in text else "\n"
            gap = ", " if root.flow_style else line_break + " " * start.column
            edited = text[: start.index] + entry + gap + text[start.index :]
        if yaml.load(edited, yaml.BaseLoader) == old | {key: value}:
            return edited
    raise AssayError(f"The group file's `{key}` cannot be changed by itself. Edit the file, and add it again.")


def _end_of(node: Any) -> int:
    """Returns where a value ends. PyYAML counts in the comments after a block, and a folded text's last line break."""
    if isinstance(node, yaml.MappingNode) and not node.flow_style:
        return _end_of(node.value[-1][1])
    end = int(node.end_mark.index)
    return end - 1 if getattr(node, "style", None) in ("|", ">") else end
