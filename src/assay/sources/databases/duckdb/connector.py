"""The connector for DuckDB files."""

import contextlib
from pathlib import Path

from assay.engine import Engine
from assay.sources.databases.catalog import CatalogTable
from assay.sources.databases.connector import Connector
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.duckdb.reader import DuckdbReader, connected
from assay.sources.databases.duckdb.writer import DuckdbWriter
from assay.sources.databases.reader import Batches
from assay.sources.model import ReadContext, ReadLog, Stream


class DuckdbConnector(Connector[Path]):
    def reader(self, engine: Engine, *, is_patient: bool = False) -> contextlib.AbstractContextManager[DuckdbReader]:
        return connected(self.place, engine)

    def writer(self, engine: Engine) -> DuckdbWriter:
        return DuckdbWriter(self.kind, self.place, engine)

    def read(self, table: CatalogTable, context: ReadContext, log: ReadLog, where: str = EVERY_ROW) -> Stream:
        """A survey of the types is cheap in DuckDB, so the rows can stream, and need not wait until all are seen."""

        def read_batches() -> Batches:
            with self.reading(context.engine, repr(table.name)) as reader:
                typed = reader.typed(table, reader.survey(table, EVERY_ROW, None))
                yield from reader.batches(typed, typed.columns, where)

        batches = read_batches()
        return Stream(next(batches).schema, batches)
