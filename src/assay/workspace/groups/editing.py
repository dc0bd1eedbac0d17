"""Changes one key of a group file, and leaves the rest as its author wrote it."""

import contextlib
import sys
from typing import Any

import yaml

from assay.errors import AssayError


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
