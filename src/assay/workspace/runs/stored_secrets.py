"""Masks, as a result is read, the secrets that the release which stored it did not know to mask."""

import re
from typing import Any

from assay.values.classes.secret_names import is_secret
from assay.values.credentials import HIDDEN_SECRET, without_secrets

_CELLS = frozenset(
    ["value", "suggestion", "example", "min", "max", "values", "examples", "keys", "rows", "error", "detail"]
)
"""The keys under which a result quotes cells."""
_STATISTICS = ("min", "max", "mean", "stddev", "q1", "median", "q3", "length", "sql_type", "distinct_patterns")
_LISTS = ("histogram", "least_frequent", "categories", "invalid_values", "patterns")


def without_stored_secrets(part: Any, *, is_cell: bool = False) -> Any:
    """Copies a result, or any part of one, with its secrets masked."""
    if isinstance(part, str):
        return without_secrets(part) if is_cell else part
    if isinstance(part, list):
        return [without_stored_secrets(each, is_cell=is_cell) for each in part]
    if not isinstance(part, dict):
        return part
    return {key: without_stored_secrets(each, is_cell=key in _CELLS) for key, each in (part | _hidden(part)).items()}


def _hidden(part: dict[str, Any]) -> dict[str, Any]:
    """Returns the fields to replace, if this is a profile, finding, drift or metric of a column of secrets."""
    if "least_frequent" in part:
        if is_secret(part["name"], [entry["value"] for entry in part["values"]]):
            values = [entry | {"value": HIDDEN_SECRET} for entry in part["values"]]
            return {**dict.fromkeys(_STATISTICS), **{key: [] for key in _LISTS}, "values": values, "masked": True}
    elif "expression" in part and isinstance(part.get("value"), str):
        if any(is_secret(name, [part["value"]]) for name in re.findall(r"\w+", part["expression"])):
            return {"value": HIDDEN_SECRET}
    elif isinstance(part.get("column"), str) and "message" in part:
        examples = [each for each in part.get("examples", ()) if each["value"]]
        if examples and is_secret(part["column"], [each["value"] for each in examples]):
            return {"examples": [each | {"value": HIDDEN_SECRET, "suggestion": None} for each in examples]}
        if part.get("values") and is_secret(part["column"], part["values"]):
            return {"values": []}
    return {}
