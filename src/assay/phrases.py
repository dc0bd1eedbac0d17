"""Counts and lists inside sentences, for errors, logs and reports alike."""

from collections.abc import Sequence


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def first_few(items: Sequence[str], most: int) -> str:
    """Lists up to `most` items, as in `a, b, ...`."""
    return ", ".join(items[:most]) + (", ..." if len(items) > most else "")
