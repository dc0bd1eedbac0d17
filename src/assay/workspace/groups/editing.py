"""Changes one key of a group file, and leaves the rest as its author wrote it."""

import contextlib
import sys
from typing import Any

import yaml

from assay.errors import AssayError


def with_entry(text: str, key: str, value: object) -> str:
    """A new key goes before `tables`."""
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
            gap = ", " if root.flow_style else ("\r\n" if "\r\n" in text else "\n") + " " * start.column
            edited = text[: start.index] + entry + gap + text[start.index :]
        if yaml.load(edited, yaml.BaseLoader) == old | {key: value}:
            return edited
    raise AssayError(f"The group file's `{key}` cannot be changed by itself. Edit the file, and add it again.")


def _end_of(node: Any) -> int:
    """A block's own end lies past the comments that follow it, and that of a folded line past its line break."""
    if isinstance(node, yaml.MappingNode) and not node.flow_style:
        return _end_of(node.value[-1][1])
    return int(node.end_mark.index) - (getattr(node, "style", None) in ("|", ">"))
