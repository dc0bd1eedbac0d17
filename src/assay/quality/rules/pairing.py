"""Which entries under `tables` are meant for a table."""

import re
from collections.abc import Callable, Sequence

from assay.quality.rules.file import RulesDocument

Test = Callable[[str], bool]
"""Tells whether a table answers to a name or a pattern."""


def keys_for(files: Sequence[RulesDocument], answers_to: Test, *, is_alone: bool = False) -> list[list[str]]:
    """Gives each file's keys for one table. `is_alone` says that no other table is checked."""
    keys = [[key for key in file.tables if answers_to(key)] for file in files]
    if not any(file.partial and any(map(_is_name, own)) for file, own in zip(files, keys, strict=True)):
        keys = [
            [key for key in file.tables if in_any_schema(key, answers_to)] if file.partial else own
            for file, own in zip(files, keys, strict=True)
        ]
    # Of a folder of suites, only the one that is named after the table is meant, if there is one.
    is_named = any(file.any_name and own for file, own in zip(files, keys, strict=True))
    return [
        list(file.tables) if is_alone and _fits_any_name(file) and not (file.partial and is_named) else own
        for file, own in zip(files, keys, strict=True)
    ]


def in_any_schema(key: str, answers_to: Test) -> bool:
    """Lets `orders` stand for `sales.orders`, and the reverse."""
    return answers_to(key) or answers_to(f"*.{key}") or ("." in key and answers_to(key.partition(".")[2]))


def _fits_any_name(file: RulesDocument) -> bool:
    return file.any_name and len(file.tables) == 1


def _is_name(key: str) -> bool:
    return not re.search(r"[*?]", key)
