"""A registered table's one name in results, `SOURCE.TABLE`, and the shorter names that it also answers to."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from assay.errors import AssayError, unknown_name
from assay.workspace.tables.model import TableRef

Key = TypeVar("Key", bound=Hashable)
_ENDING = re.compile(r"(?i)\.([ctp]sv|tab|\w*jsonl?|xls\w?|ods|parquet|pq|sqlite3?|db|duckdb)(\.\w+)?$")
"""The ending of a table's file, with that of its compression. Asking the readers would load Arrow for every command."""


def full_name(table: TableRef, part: str | None = None) -> str:
    """Returns `SOURCE.TABLE`, or `SOURCE.FILE.PART` for one of the tables in a file that holds several."""
    return ".".join(filter(None, [table.source, table.table, part]))


def names_in_source(table: TableRef, part: str | None = None) -> list[str]:
    """A file answers to its path, with or without its ending. Its whole path also stands for each of its parts."""
    paths = [table.table, _ENDING.sub("", table.table)]
    return paths if part is None else [table.table, part, *(f"{path}.{part}" for path in paths)]


class Names(Generic[Key]):
    """Finds tables by a name or a pattern in any case, with or without `SOURCE.` before it."""

    def __init__(self, tables: Mapping[Key, tuple[str, Iterable[str]]]) -> None:
        """`tables` gives, for each key, the table's source and its names in that source."""
        self._by_prefix: dict[str, dict[str, set[Key]]] = defaultdict(lambda: defaultdict(set))
        for key, (source, names) in tables.items():
            for name in names:
                for prefix in ("", f"{source}.".casefold()):
                    self._by_prefix[prefix][name.casefold()].add(key)

    def matching(self, pattern: str) -> set[Key]:
        """A wildcard never stands for the source, or `s*` would pick all that `shop` holds."""
        found: set[Key] = set()
        for prefix, named in self._by_prefix.items():
            if pattern.casefold().startswith(prefix):
                rest = pattern.casefold().removeprefix(prefix)
                fitting = fnmatch.filter(named, rest) if re.search(r"[*?[]", rest) else []
                found.update(*(named.get(name, ()) for name in (rest, *fitting)))
        return found


def pick_tables(tables: Sequence[TableRef], patterns: Iterable[str], where: str) -> list[TableRef]:
    """Returns the tables that `--table` picks, in their order. A pattern that picks none is refused."""
    names = Names({table: (table.source, names_in_source(table)) for table in tables})
    picked: set[TableRef] = set()
    for pattern in patterns:
        if not (matches := names.matching(pattern)):
            known = (full_name(each) if pattern.startswith(f"{each.source}.") else each.table for each in tables)
            raise unknown_name("table", pattern, known, where=where)
        picked |= matches
    return [table for table in dict.fromkeys(tables) if table in picked]


def one_table(tables: Sequence[TableRef], name: str, where: str) -> TableRef:
    """Returns the table that a name or a pattern picks. Among several, it takes the one with exactly that name."""
    fitting = pick_tables(tables, [name], where)
    first, *others = [each for each in fitting if name in (each.table, full_name(each))] or fitting
    if others:
        raise AssayError(f"{name!r} fits {len(others) + 1} tables. Name one, as in {full_name(first)}.")
    return first


def analysis_name(table: TableRef) -> str:
    """Returns the name of each run that analyses this table."""
    return f"Analyse {full_name(table)}"
