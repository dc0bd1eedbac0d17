"""Reads one JSON object that is a table in another shape than records, as pandas, R and key-value stores write."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from assay.sources.limits import MAX_LINE_BYTES

_Row = Iterable[tuple[str, Any]]


class _Number(str):
    """A number as it was written."""


def as_records(chunks: Iterable[bytes]) -> tuple[bytes, str] | None:
    """Returns the table as a series of JSON objects, with a note on its shape, or None if the text is no such table."""
    text = b""
    for chunk in chunks:
        text += chunk
        if len(text) > MAX_LINE_BYTES:
            return None
    try:
        members = json.loads(text, parse_int=_Number, parse_float=_Number, object_pairs_hook=_without_repeats)
        if shape := _named_arrays(members) or _column_arrays(members) or _objects(members):
            rows, note = shape
            return "".join(map(_object_text, rows)).encode(), note
    except (ValueError, RecursionError):
        pass
    return None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return members


def _named_arrays(members: dict[str, Any]) -> tuple[Iterator[_Row], str] | None:
    """Reads `{"columns": ["a", "b"], "data": [[1, 2], [3, 4]]}`."""
    names = members.get("columns")
    rows = members.get("data", members.get("rows"))
    if not (isinstance(names, list) and isinstance(rows, list) and all(isinstance(name, str) for name in names)):
        return None
    if not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return None
    note = "The rows are arrays, and 'columns' names their values. The rest of the file is left out."
    return (zip(names, row, strict=True) for row in rows), note


def _column_arrays(members: dict[str, Any]) -> tuple[Iterator[_Row], str] | None:
    """Reads `{"a": [1, 3], "b": [2, 4]}`."""
    lengths = {len(values) if isinstance(values, list) else 0 for values in members.values()}
    if len(lengths) != 1 or 0 in lengths or any(isinstance(values[0], list) for values in members.values()):
        return None
    rows = (zip(members, row, strict=True) for row in zip(*members.values(), strict=True))
    return rows, "Each array in the file is a column."


def _objects(members: dict[str, Any]) -> tuple[Iterator[_Row], str] | None:
    """Reads records by key, `{"x": {"a": 1}, "y": {"a": 3}}`, or pandas' columns, `{"a": {"0": 1, "1": 3}, ...}`."""
    if len(members) < 2 or not all(isinstance(member, dict) for member in members.values()):
        return None
    uses = Counter(key for member in members.values() for key in member)
    if 2 * max(uses.values(), default=0) <= len(members):
        return None
    if not all(key[:1].isdigit() for key in uses) or all(key[:1].isdigit() for key in members):
        rows = ([("key", key), *member.items()] for key, member in members.items())
        return rows, "Each object in the file is a row, and the column 'key' holds its key."
    columns = list(members.items())
    if any(key != str(position) for position, key in enumerate(uses)):  # the keys say more than the rows' positions
        columns.insert(0, ("index", {key: key for key in uses}))
    rows = ([(name, values.get(key)) for name, values in columns] for key in uses)
    return rows, "Each object in the file is a column, whose keys name the rows."


def _object_text(members: _Row) -> str:
    return "{" + ",".join(f"{json.dumps(key)}:{_text(value)}" for key, value in members) + "}"


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return _object_text(value.items())
    if isinstance(value, list):
        return "[" + ",".join(map(_text, value)) + "]"
    return value if isinstance(value, _Number) else json.dumps(value)
