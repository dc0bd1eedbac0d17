"""The interface behind which each kind of database lives. Analyses, jobs and ingestion know databases only by it."""

import contextlib
import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from assay.engine import Engine
from assay.sources.columns import stored_forms
from assay.sources.databases.catalog import CatalogTable, schema_of
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.kinds import DatabaseKind
from assay.sources.databases.reader import DatabaseReader, ReadError, cannot_read
from assay.sources.databases.spare_connection import SPARE
from assay.sources.databases.urls import DatabaseUrl, Place
from assay.sources.databases.writer import DatabaseWriter
from assay.sources.model import ReadContext, ReadLog, Stream
from assay.sources.staging import rows_needed, typed_where_exact


@dataclass(frozen=True)
class Connector(ABC, Generic[Place]):
    """One database, at a URL or in a file. It opens no connection until it is asked to.

    Get one from `locations.connector_at`, which applies a run's limits. A new database implements `reader` and
    `writer`, and can then be profiled, written to, and ingested in the modes full, append and watermark.
    """

    kind: DatabaseKind
    place: Place
    """As text, it has no password."""
    _held: list[DatabaseReader[Place]] = dataclasses.field(default_factory=list, init=False, compare=False, repr=False)

    @abstractmethod
    def reader(
        self, engine: Engine, *, is_patient: bool = False
    ) -> contextlib.AbstractContextManager[DatabaseReader[Place]]:
        """Connects for reading. Leaving the block ends any query that is under way.

        A patient reader lifts the server's time limits for its own session, since a copy may take long.
        """

    @abstractmethod
    def writer(self, engine: Engine) -> DatabaseWriter[Place]:
        """Returns a writer that has not connected yet."""

    def read(self, table: CatalogTable, context: ReadContext, log: ReadLog, where: str = EVERY_ROW) -> Stream:
        """Reads a table for an analysis or a job, in one query. A column that its type cannot hold stays text."""
        columns = [column.for_analysis or column for column in table.columns]
        with self.reading(context.engine, repr(table.name)) as reader:
            batches = reader.batches(table, columns, where, rows_needed(context.options))
            rows = typed_where_exact(table.name, schema_of(columns), batches, context)
        for column, (name, form) in zip(columns, stored_forms(rows.schema).items(), strict=True):
            if column.is_json:
                form = dataclasses.replace(form, type=None, kinds=frozenset({"nested"}))
            log.stored[name] = form
        return rows

    @contextlib.contextmanager
    def reading(self, engine: Engine, subject: str) -> Iterator[DatabaseReader[Place]]:
        """Opens a reader inside a read-only transaction. Its errors say that `subject` cannot be read."""
        if self._held:
            yield self._held[0]
            return
        spare = SPARE.get()
        try:
            with contextlib.ExitStack() as closing:
                reader = (spare and spare.take(self, closing)) or closing.enter_context(self.reader(engine))
                reader.hold_snapshot()
                yield reader
                if spare and reader.end_snapshot():
                    spare.keep(self, reader, closing)
        except ReadError as error:
            raise cannot_read(subject, str(self.place), error.cause) from None

    @contextlib.contextmanager
    def holding(self, engine: Engine, subject: str) -> Iterator[DatabaseReader[Place]]:
        """Works as `reading` does. Until the block ends, all reading through this connector shares that snapshot."""
        with self.reading(engine, subject) as reader:
            self._held.append(reader)
            try:
                yield reader
            finally:
                self._held.pop()

    def exists(self) -> bool:
        """Whether there is a database to write into. If not, its file is made aside, and put in place when whole."""
        return not isinstance(self.place, Path) or (self.place.exists() and self.place.stat().st_size > 0)

    def is_same_database(self, other: "Connector[Any]") -> bool:
        """Whether both lead to one database, even if they log in as different users."""
        if isinstance(self.place, DatabaseUrl) and isinstance(other.place, DatabaseUrl):
            return (self.place.hosts, self.place.database) == (other.place.hosts, other.place.database)
        return bool(self.place == other.place)
