"""Holds a snapshot of each side's database, and has the two work at the same time."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from assay.engine import Engine
from assay.sources import Found
from assay.sources.databases.reader import DatabaseReader, Result, interruptibly
from assay.sources.databases.source_table import DatabaseTable, database_table


@dataclass(frozen=True)
class BothDatabases:
    tables: list[Found]
    sources: list[DatabaseTable]
    readers: list[DatabaseReader[Any]]

    @property
    def is_one(self) -> bool:
        """Whether both tables are in one database. It has a single connection, so that it shows a single moment."""
        return self.readers[0] is self.readers[1]

    def each(self, task: Callable[[int], Result]) -> list[Result]:
        """Runs a task for side 0 and side 1. At Ctrl-C it ends their queries, and waits until they have let go."""
        if self.is_one:
            return [task(0), task(1)]

        def at_once() -> list[Result]:
            with ThreadPoolExecutor(2) as pool:
                return list(pool.map(task, (0, 1)))

        def cancel() -> None:
            for reader in self.readers:
                reader.end_query()

        return interruptibly(at_once, cancel)


def are_on_servers(tables: Sequence[Found]) -> bool:
    return all((there := database_table(found)) and not isinstance(there.connector.place, Path) for found in tables)


@contextlib.contextmanager
def both_databases(tables: Sequence[Found], engine: Engine) -> Iterator[BothDatabases]:
    """Takes tables that `are_on_servers`."""
    left, right = sources = list(filter(None, map(database_table, tables)))
    if left.connector == right.connector:
        sources = [left, replace(right, connector=left.connector)]
    with contextlib.ExitStack() as stack:
        readers = [stack.enter_context(each.connector.holding(engine, repr(each.table.name))) for each in sources]
        held = [replace(found, read=source) for found, source in zip(tables, sources, strict=True)]
        yield BothDatabases(held, sources, readers)
