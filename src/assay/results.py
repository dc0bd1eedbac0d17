"""Results as the JSON that users' scripts read."""

import dataclasses
from typing import Any

FORMAT = 1


def to_plain(value: Any) -> Any:
    """Nested dataclasses as dicts and lists. A field named after a keyword (`class_`) loses its underscore."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    return {field.name.rstrip("_"): to_plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
