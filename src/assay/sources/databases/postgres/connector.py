"""The connector for PostgreSQL."""

import contextlib
from typing import Any

from assay.engine import Engine
from assay.errors import AssayError
from assay.sources.databases.connector import Connector
from assay.sources.databases.postgres.reader import PostgresReader
from assay.sources.databases.postgres.writer import PostgresWriter
from assay.sources.databases.urls import DatabaseUrl

_PLACE_OPTIONS = ("host", "port", "dbname", "service")


class PostgresConnector(Connector[DatabaseUrl]):
    def reader(self, engine: Engine, *, is_patient: bool = False) -> contextlib.closing[PostgresReader]:
        return contextlib.closing(PostgresReader(self.place, is_patient=is_patient))

    def writer(self, engine: Engine) -> PostgresWriter:
        return PostgresWriter(self.kind, self.place, engine)

    def is_same_database(self, other: Connector[Any]) -> bool:
        """Where the URLs differ it asks the servers, since one server may have several names."""
        if not isinstance(other, PostgresConnector):
            return False
        try:
            return self._address() == other._address() or self._identity() == other._identity()
        except AssayError:
            return False

    def _address(self) -> tuple[str | None, ...]:
        url = self.place
        return (url.hosts, url.database or url.user, *map(url.options.get, _PLACE_OPTIONS))

    def _identity(self) -> str:
        """A server's start time tells it from its standbys and clones."""
        with contextlib.closing(PostgresReader(self.place, is_patient=False)) as reader:
            return str(reader.value("pg_postmaster_start_time()::text || current_database()"))
