"""Names for tables and columns."""

import fnmatch
from collections.abc import Iterable
from pathlib import PurePath
from urllib.parse import unquote

from assay.sources.paths import AnyPath

COMPRESSION_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def without_compression(path: AnyPath) -> PurePath:
    """Returns the file's name without a suffix for compression: `sales.csv` for `sales.csv.gz`."""
    name = PurePath(path.name)
    return name.with_suffix("") if name.suffix.lower() in COMPRESSION_SUFFIXES else name


def table_name(path: AnyPath) -> str:
    return without_compression(path).stem


def fits_pattern(name: str, pattern: str) -> bool:
    """Whether `--table PATTERN` picks this name, in any letter case. A name may hold brackets, so it fits itself."""
    return name.casefold() == pattern.casefold() or fnmatch.fnmatchcase(name.casefold(), pattern.casefold())


def partition_values(folders: Iterable[str]) -> dict[str, str | None]:
    """Returns the columns and values that the names of a file's folders give it, as `year=2024` does."""
    pairs = (name.partition("=") for name in folders)
    return {
        unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, sign, value in pairs if key and sign
    }


def unique_names(names: Iterable[str]) -> list[str]:
    """Fills in empty names and numbers repeated ones. Letter case does not tell names apart, as in SQL."""
    given = [name or f"column_{position}" for position, name in enumerate(names, 1)]
    reserved = {name.casefold() for name in given}
    last_number: dict[str, int] = {}
    result = []
    for name in given:
        key = name.casefold()
        if key in last_number:
            number = last_number[key] + 1
            while f"{key}_{number}" in reserved:
                number += 1
            last_number[key] = number
            reserved.add(f"{key}_{number}")
            result.append(f"{name}_{number}")
        else:
            last_number[key] = 1
            result.append(name)
    return result
