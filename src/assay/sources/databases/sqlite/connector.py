"""The connector for SQLite files."""

import contextlib
from pathlib import Path

from assay.engine import Engine
from assay.sources.databases.catalog import CatalogTable
from assay.sources.databases.connector import Connector
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.reader import Batches
from assay.sources.databases.sqlite.reader import SqliteReader, connected
from assay.sources.databases.sqlite.writer import SqliteWriter
from assay.sources.model import ReadContext, ReadLog, Stream


class SqliteConnector(Connector[Path]):
    def reader(self, engine: Engine, *, is_patient: bool = False) -> contextlib.AbstractContextManager[SqliteReader]:
        return connected(self.place, engine)

    def writer(self, engine: Engine) -> SqliteWriter:
        return SqliteWriter(self.kind, self.place, engine)

    def exists(self) -> bool:
        """To SQLite an empty file is a database, which its locks guard."""
        return self.place.exists()

    def read(self, table: CatalogTable, context: ReadContext, log: ReadLog, where: str = EVERY_ROW) -> Stream:
        def read_batches() -> Batches:
            with self.reading(context.engine, repr(table.name)) as reader:
                assert isinstance(reader, SqliteReader)
                yield from reader.batches_as_stored(table, context, log, where)

        batches = read_batches()
        return Stream(next(batches).schema, batches)
