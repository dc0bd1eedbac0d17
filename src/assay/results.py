"""Results as the JSON that users' scripts read."""

import datetime
from typing import Any

FORMAT = 1
_SCALARS = frozenset([type(None), str, int, float, bool])


def version() -> str:
    import importlib.metadata

    return importlib.metadata.version("assay-dq")


def now() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def to_plain(value: Any) -> Any:
    """Turns nested dataclasses into dicts and lists. A field such as `class_` loses its underscore."""
    if isinstance(value, list | tuple):
        return [item if type(item) in _SCALARS else to_plain(item) for item in value]
    fields = value if isinstance(value, dict) else {name.rstrip("_"): item for name, item in vars(value).items()}
    return {name: item if type(item) in _SCALARS else to_plain(item) for name, item in fields.items()}
