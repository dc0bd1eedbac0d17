"""Keys as a phrase, worded alike in reports and in the messages of ingestion."""

import re
from collections.abc import Sequence

from assay.quality.model import RowKey

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_LONGEST_TEXT = 80


def key_list(keys: Sequence[RowKey], count: int, most: int) -> str:
    """Lists the first of `count` keys: `id = 20, 30 and 4 more`, or `(city, zip) = ('Oslo', '0150')`."""
    if not keys:
        return ""
    shown = keys[: most + 1 if count == most + 1 else most]  # One more key is shorter than "and 1 more".
    listed = f"{_grouped(list(keys[0]))} = {', '.join(map(key_cells, shown))}"
    return f"{listed} and {count - len(shown):,} more" if count > len(shown) else listed


def key_cells(key: RowKey) -> str:
    return _grouped([literal(text) for text in key.values()])


def _grouped(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"


def literal(text: str | None) -> str:
    if text is None:
        return "null"
    if len(text) > _LONGEST_TEXT:
        return repr(f"{text[:_LONGEST_TEXT]}…")
    return text if _NUMBER.fullmatch(text) else repr(text)
