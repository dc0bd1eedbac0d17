"""The connector for MySQL and MariaDB."""

import contextlib
from collections.abc import Iterator

from assay.engine import Engine
from assay.sources.databases.connector import Connector
from assay.sources.databases.mysql.connection import MysqlConnection
from assay.sources.databases.mysql.reader import MysqlReader
from assay.sources.databases.mysql.writer import MysqlWriter
from assay.sources.databases.urls import DatabaseUrl


class MysqlConnector(Connector[DatabaseUrl]):
    @contextlib.contextmanager
    def reader(self, engine: Engine, *, is_patient: bool = False) -> Iterator[MysqlReader]:
        with contextlib.closing(MysqlConnection(self.place)) as connection:
            yield MysqlReader(self.place, connection, is_patient=is_patient)

    def writer(self, engine: Engine) -> MysqlWriter:
        return MysqlWriter(self.kind, self.place, engine)
