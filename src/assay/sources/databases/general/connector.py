"""The connector for every database that has none of its own."""

import contextlib
from collections.abc import Iterator
from typing import NoReturn

from assay.engine import Engine
from assay.errors import AssayError
from assay.sources.databases.connector import Connector
from assay.sources.databases.general.reader import GeneralReader
from assay.sources.databases.general.session import connected
from assay.sources.databases.urls import DatabaseUrl


class GeneralConnector(Connector[DatabaseUrl]):
    @contextlib.contextmanager
    def reader(self, engine: Engine, *, is_patient: bool = False) -> Iterator[GeneralReader]:
        with connected(self.kind, self.place) as session:
            # The errors of a copy are kept in its state, and are mailed.
            yield GeneralReader(self.place, session, hides_cells=is_patient)

    def writer(self, engine: Engine) -> NoReturn:
        """Many of these databases cannot undo a write, so a job that failed would leave a table half written."""
        raise AssayError(
            f"Assay reads {self.kind.title}, but does not write to it. Write a Parquet or CSV file, and load that."
        )
