"""Which tables a name in the rules stands for."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set

from assay.quality.rules.file import RulesDocument
from assay.quality.schemas import may_mean
from assay.sources.names import fits_pattern


class TablePairing:
    """The entries under `tables` that are meant for each of the tables that are checked."""

    def __init__(
        self,
        files: Sequence[RulesDocument],
        tables: Mapping[str, str],
        matching: Callable[[str], Set[str]] | None = None,
    ) -> None:
        """`tables` gives each name with the table's schema before it, as far as that is known.

        `matching` is for tables that answer to several names. It gives those that fit a name or a pattern.
        """
        self.tables, self._matching = tables, matching or self._fitting
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self._by_last_part: dict[str, set[str]] = defaultdict(set)
        for name, full in tables.items():
            self._by_name[name.casefold()].add(name)
            self._by_name[full.casefold()].add(name)
            self._by_last_part[_last_part(full)].add(name)
        partial = [key for file in files if file.partial for key in file.tables]
        with_schema = {key.casefold() for key in partial if "." in key}
        self._described = {name for name, full in tables.items() if full.casefold() in with_schema}
        """The tables that an entry names with their schema, as a dbt source does."""
        self._named = {name for key in partial if _is_name(key) for name in self._matching(key)}
        self.entries = [
            {key: self.meant(key) if file.partial else self._matching(key) for key in file.tables} for file in files
        ]
        """For each file, the tables of each entry."""
        if len(tables) == 1 and not matching:
            self._give_any_name(files)

    def meant(self, key: str) -> Set[str]:
        """Lets `orders` stand for `sales.orders`, and the reverse, unless another table fits better."""
        exact = self._matching(key)
        if not _is_name(key):
            return exact | (self._matching(f"*.{key}") - self._named - self._described)
        alike = self._alike(key)
        if "." in key:
            return exact or (alike & self._described) or (alike - self._named)
        return (exact - self._described) or (alike - self._described) or exact

    def doubt(self, key: str) -> list[str]:
        """Lists the tables that a name without a schema may stand for, if they are several."""
        alike = self._alike(key) - self._described if "." not in key else ()
        return sorted(alike) if len(alike) > 1 else []

    def _alike(self, key: str) -> set[str]:
        return {name for name in self._by_last_part.get(_last_part(key), ()) if may_mean(key, self.tables[name])}

    def _fitting(self, key: str) -> set[str]:
        if re.search(r"[*?[]", key):
            return {name for name in self.tables if fits_pattern(name, key)}
        return self._by_name.get(key.casefold(), set())

    def _give_any_name(self, files: Sequence[RulesDocument]) -> None:
        """Of a folder of suites, only the one that is named after the table is meant, if there is one."""
        free = [(file, entries) for file, entries in zip(files, self.entries, strict=True) if file.any_name]
        is_named = any(any(entries.values()) for _, entries in free)
        for file, entries in free:
            if len(entries) == 1 and not (file.partial and is_named):
                entries.update(dict.fromkeys(entries, self.tables.keys()))


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].casefold()


def _is_name(key: str) -> bool:
    return not re.search(r"[*?]", key)
