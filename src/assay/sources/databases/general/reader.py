"""Reads any database through SQLAlchemy."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from assay.sources.databases.catalog import CatalogColumn, CatalogTable
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.general.catalog import GeneralCatalog
from assay.sources.databases.general.cells import in_type
from assay.sources.databases.general.dialect import GeneralDialect
from assay.sources.databases.general.session import DriverSession, cause_of
from assay.sources.databases.reader import Batches, DatabaseReader, RefusedError
from assay.sources.databases.urls import DatabaseUrl

_MAY_QUOTE_A_CELL = r"(?i)conver|cast|pars|invalid input|not recognized|decode"


class GeneralReader(DatabaseReader[DatabaseUrl]):
    def __init__(self, url: DatabaseUrl, session: DriverSession, *, hides_cells: bool) -> None:
        super().__init__(url, (Exception,))  # dialects and drivers raise errors of any class
        self.dialect = session.vendor.dialect or GeneralDialect(session.connection.dialect)
        self._session = session
        self._catalog = GeneralCatalog(url, session, self.dialect)
        self._hides_cells = hides_cells

    def hold_snapshot(self) -> None:
        with self.explained():
            self._session.begin()

    def tables(self, names: Sequence[str] | None = None) -> dict[str, CatalogTable]:
        with self.explained():
            return dict(self._catalog.tables)

    def with_details(self, tables: dict[str, CatalogTable]) -> dict[str, CatalogTable]:
        with self.explained():
            return {name: self._catalog.with_keys(table) for name, table in tables.items()}

    def references(self) -> Sequence[tuple[Any, ...]]:
        with self.explained():
            return list(self._catalog.references())

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self._query():
            return self._session.rows(sql)

    def batches(
        self, table: CatalogTable, columns: Sequence[CatalogColumn], where: str = EVERY_ROW, limit: int | None = None
    ) -> Batches:
        sql = self.dialect.select((column.sql for column in columns), table.sql, where, limit)
        with self._query(table.name), contextlib.closing(self._session.stream(sql)) as parts:
            for part in parts:
                arrays = [in_type(cells, column.type) for cells, column in zip(part, columns, strict=True)]
                yield pa.record_batch(arrays, names=[column.name for column in columns])

    def interrupt(self) -> None:
        self._session.interrupt()

    def cause(self, error: Exception) -> str:
        if isinstance(error, UnicodeDecodeError):  # as in an old Firebird database, which declares no character set
            return f"it holds text that is not {error.encoding}, so the URL needs an option such as ?charset=WIN1252"
        cause = cause_of(error, self.place)
        if self._hides_cells and re.search(_MAY_QUOTE_A_CELL, cause):
            return re.sub(r"""["'].*["']""", "a value", cause)
        return cause

    def is_refusal(self, error: Exception) -> bool:
        """Drivers share no classes of errors, but give theirs the same names."""
        classes = {each.__name__ for each in type(getattr(error, "orig", None) or error).__mro__}
        is_lost = getattr(error, "connection_invalidated", False) or "OperationalError" in classes
        return isinstance(error, UnicodeDecodeError) or ("DatabaseError" in classes and not is_lost)

    @contextlib.contextmanager
    def _query(self, table_name: str = "") -> Iterator[None]:
        try:
            with self.explained(table_name):
                yield
        except RefusedError:
            with self.explained():
                self._session.recover()
            raise
