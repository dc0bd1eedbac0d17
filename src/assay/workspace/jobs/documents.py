"""A stored job's text as the document that a run gets."""

from pathlib import Path
from typing import Any

from assay.documents import Document, Entries, parse_document
from assay.errors import unknown_name
from assay.sources.names import unique_names
from assay.workspace.jobs.model import JobOrder


def document_of(order: JobOrder) -> Document:
    """Parses the job's text, with its overrides applied. An override of None takes the option away."""
    document = parse_document(order.text.encode(), Path(order.file_name))
    entries = named_steps(document.root)
    for name, changes in order.overrides.items():
        if name not in entries:
            raise unknown_name("step", name, entries, where="this job")
        entries[name].update(changes, name=name)
        entries[name].lines = dict.fromkeys(changes, entries[name].line) | entries[name].lines  # errors name those
        for key in [key for key, value in changes.items() if value is None]:
            del entries[name][key]
            entries[name].lines.pop(key, None)
    return document


def named_steps(root: Any) -> dict[str, Entries]:
    """Returns a job's steps by name. A step that has no name is called after its `use`."""
    entries: dict[str, Entries] = {}
    for entry in root["steps"]:
        entries[entry.get("name") or unique_names([*entries, entry["use"]])[-1]] = entry
    return entries
