"""Finds the tables that a task names. One that cannot be read is noted, and keeps no other from its analysis."""

import contextlib
import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from assay.errors import AssayError, unknown_name
from assay.sources import Found, ReadContext
from assay.sources.locate import find_tables
from assay.sources.names import table_name
from assay.workspace.places.bounds import Bounds
from assay.workspace.tables.model import TableRef
from assay.workspace.tables.names import full_name


@dataclass(frozen=True, eq=False)
class TaskTable:
    ref: TableRef
    part: str | None
    """Its name in a file that holds several tables."""
    found: Found

    @property
    def name(self) -> str:
        return full_name(self.ref, self.part)


class Failures(dict[str, str]):
    """The causes, by the tables' names."""

    @contextlib.contextmanager
    def noting(self, *names: str) -> Iterator[None]:
        try:
            yield
        except AssayError as error:
            self.update(dict.fromkeys(names, str(error)))
        except OSError as error:
            self.update(dict.fromkeys(names, f"It cannot be read: {error.strerror}."))


def find_task_tables(
    refs: Sequence[TableRef], bounds: Bounds, context: ReadContext, failures: Failures
) -> list[TaskTable]:
    """In the order of `refs`. Each database's catalog is read once."""
    by_source: dict[str, list[TableRef]] = defaultdict(list)
    for ref in dict.fromkeys(refs):
        by_source[ref.source].append(ref)
    tables: dict[TableRef, list[TaskTable]] = {}
    for source, own in by_source.items():
        with failures.noting(*map(full_name, own)):
            catalog = {} if source in bounds.folders else _catalog(source, own, bounds, context)
            for ref in own:
                with failures.noting(full_name(ref)):
                    if source in bounds.folders:
                        tables[ref] = _in_file(ref, Path(bounds.folders[source], ref.table), context)
                    elif ref.table in catalog:
                        tables[ref] = [TaskTable(ref, None, catalog[ref.table])]
                    else:
                        raise unknown_name("table", ref.table, catalog, where=source)
    return [table for ref in dict.fromkeys(refs) for table in tables.get(ref, ())]


def _catalog(source: str, refs: list[TableRef], bounds: Bounds, context: ReadContext) -> dict[str, Found]:
    if source not in bounds.databases:
        raise AssayError(bounds.refused.get(source, f"The source {source!r} has been removed."))
    options = dataclasses.replace(context.options, tables=tuple(ref.table for ref in refs))
    found = find_tables(bounds.databases[source], dataclasses.replace(context, options=options))
    return {each.name: each for each in found}


def _in_file(ref: TableRef, path: Path, context: ReadContext) -> list[TaskTable]:
    if not path.exists():  # else its name would be taken for a pattern
        raise AssayError(f"There is no file {ref.table} in the source {ref.source!r} any more.")
    if not (found := find_tables(path, context)):
        raise AssayError("It holds no tables.")
    is_whole = len(found) == 1 and found[0].name in (table_name(path), path.name)
    return [TaskTable(ref, None if is_whole else each.name, each) for each in found]
