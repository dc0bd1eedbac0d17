"""Quotes names and texts for DuckDB. This is the one way that users' text enters a query."""

from collections.abc import Collection, Sequence


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    """Returns an expression in brackets. A literal cannot hold the character NUL, so that is spliced in by `chr`."""
    literals = ["'" + part.replace("'", "''") + "'" for part in text.split("\0")]
    return f"({' || chr(0) || '.join(literals)})"


def ordering(by: Sequence[str], descending: Collection[str]) -> str:
    """Returns what follows ORDER BY."""
    return ", ".join(f"{quote_name(name)} {'DESC' if name in descending else 'ASC'} NULLS LAST" for name in by)
