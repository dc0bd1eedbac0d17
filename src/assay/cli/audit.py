"""`assay audit`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from assay.cli import options
from assay.cli.stored import cell, every, print_json, print_table, workspace
from assay.errors import AssayError

if TYPE_CHECKING:
    from assay.workspace.model import AuditEntry

_LONGEST_VALUE = 60


@click.command()
@click.option("--source", metavar="NAME", help="Only changes to this source.")
@click.option("--table", metavar="SOURCE.TABLE", help="Only changes to this table's rules and reading options.")
@click.option("--project", metavar="NAME", help="Only changes to this project.")
@click.option("--job", metavar="NAME", help="Only changes to this job.")
@click.option("--group", metavar="NAME", help="Only changes to this table group.")
@click.option("--hub", metavar="NAME", help="Only changes to this hub.")
@click.option("--schedule", metavar="JOB", help="Only changes to this job's schedule, or that of GROUP/STEP.")
@click.option("--user", metavar="NAME", help="Only changes to this user.")
@options.as_json
def audit(as_json: bool, **names: str | None) -> None:
    """List who changed what in the workspace, oldest first."""
    entities = [f"{kind}:{name}" for kind, name in names.items() if name is not None]
    if len(entities) > 1:
        raise AssayError("Name one source, table, project, job, group, hub, schedule or user at a time.")
    entity = entities[0] if entities else None
    entries = list(every(workspace().list_audit, "id", entity=entity))
    if as_json:
        print_json(entries)
    else:
        empty = f"No change to {entity} is logged." if entity else "No change is logged."
        print_table([row for entry in entries for row in _rows(entry)], empty)


def _rows(entry: "AuditEntry") -> Iterator[dict[str, object]]:
    lead = {"time": entry.time, "user": entry.user, "action": entry.action, "entity": entry.entity}
    for change in [f"{key}: {_change(each.old, each.new)}" for key, each in entry.changes.items()] or [""]:
        yield {**lead, "change": change}
        lead = dict.fromkeys(lead, "")


def _change(old: object, new: object) -> str:
    from assay.report.text import clip

    texts = [each.get("text", each) if isinstance(each, dict) else each for each in (old, new)]
    if any(isinstance(text, str) and "\n" in text for text in texts):
        before, after = (set(str(text or "").splitlines()) for text in texts)
        return f"+{len(after - before)} -{len(before - after)} lines"
    was, now = (clip(cell(text), _LONGEST_VALUE) for text in texts)
    return f"{was} -> {now or '(none)'}" if was else now
