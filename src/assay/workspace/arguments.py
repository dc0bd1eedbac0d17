"""Limits the arguments of every operation, and the fields inside them. An argument's name decides its limit."""

import dataclasses
import math
import re

from assay.errors import AssayError
from assay.workspace.declarations import LARGEST_PAGE
from assay.workspace.protocol import MOST_REQUEST_BYTES

LONGEST_TEXT = 1_000
_LONGER = {
    **dict.fromkeys(["description", "location", "changes", "table", "patterns", "file_name"], 10_000),
    **dict.fromkeys(["text", "files", "content", "options", "overrides", "labels"], MOST_REQUEST_BYTES),
}
_RANGES = {"limit": (1, LARGEST_PAGE), **dict.fromkeys(["id", "after", "before"], (0, 2**63 - 1))}
_DEEPEST = 50
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def check_argument(key: str, value: object, depth: int = 0) -> None:
    """Refuses what is too large, and what one of the databases could not store or compare."""
    if depth > _DEEPEST:
        raise AssayError(f"`{key}` has more than {_DEEPEST} levels, which is the limit.")
    if isinstance(value, str):
        if len(value) > (longest := _LONGER.get(key, LONGEST_TEXT)):
            raise AssayError(f"`{key}` has more than {longest:,} characters, which is the limit.")
        if _UNSTORABLE.search(value):
            raise AssayError(f"`{key}` holds a NUL, or bytes that are not UTF-8. Give it as plain text.")
    elif isinstance(value, int) and key in _RANGES:
        least, most = _RANGES[key]
        if not least <= value <= most:
            raise AssayError(f"`{key}` takes a number from {least} to {most:,}.")
    elif isinstance(value, float) and not math.isfinite(value):
        raise AssayError(f"`{key}` holds a number that JSON cannot.")
    elif isinstance(value, dict):
        for each in (*value.keys(), *value.values()):
            check_argument(key, each, depth + 1)
    elif isinstance(value, list | tuple):
        for each in value:
            check_argument(key, each, depth + 1)
    elif dataclasses.is_dataclass(value):
        for name, each in vars(value).items():
            check_argument(name, each, depth + 1)
