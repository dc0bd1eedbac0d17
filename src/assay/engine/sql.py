"""The one way that users' text enters a query."""

from collections.abc import Collection, Sequence


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return " || chr(0) || ".join("'" + part.replace("'", "''") + "'" for part in text.split("\0")).join("()")


def ordering(by: Sequence[str], descending: Collection[str]) -> str:
    return ", ".join(f"{quote_name(name)} {'DESC' if name in descending else 'ASC'} NULLS LAST" for name in by)
