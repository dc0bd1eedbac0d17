"""The reading side of a connector: one read-only connection, with the database's catalog, types and rows."""

import contextlib
import dataclasses
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, ClassVar, Generic, TypeVar

import pyarrow as pa

from assay.errors import AssayError, first_line
from assay.sources.databases.catalog import CatalogColumn, CatalogTable
from assay.sources.databases.dialect import EVERY_ROW, SqlDialect
from assay.sources.databases.urls import DatabaseUrl, Place

Batches = Generator[pa.RecordBatch, None, None]
TypeSurvey = dict[str, Any]
"""What a table's values have shown about its columns' types. It is JSON, which ingestion keeps in its cursors."""
Result = TypeVar("Result")
AnyTable = TypeVar("AnyTable", bound=CatalogTable)

BATCH_BYTES = 4 << 20
MISFITS = (
    "an infinite, zero or impossible date, a year outside 1 to 9999, a time finer than a microsecond, "
    "or a decimal that is no number"
)


class ReadError(AssayError):
    """A query failed, and the connection may be lost."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause
        """The reason alone, as the end of a sentence, for a caller that words its own message."""


class RefusedError(ReadError):
    """One query failed, but the connection can still serve other tables."""

    def __init__(self, message: str, cause: str = "", sqlstate: str | None = None) -> None:
        super().__init__(message, cause)
        self.sqlstate = sqlstate


def cannot_connect(location: str, cause: str) -> AssayError:
    return AssayError(f"Cannot connect to {location}: {cause}. Check the host, port, database, user and password.")


def cannot_read(subject: str, location: str, cause: str) -> AssayError:
    return AssayError(f"{subject} in {location} cannot be read: {cause}. Mend that, or pick other tables with --table.")


class DatabaseReader(ABC, Generic[Place]):
    """Its methods raise `ReadError`, which they get by calling the driver inside `explained`."""

    dialect: SqlDialect = SqlDialect()
    is_thread_safe: ClassVar[bool] = False
    """Whether several threads may each stream a table at once."""
    types_each_cell: ClassVar[bool] = False
    """Whether a column's type comes from its cells, and not from the catalog."""

    def __init__(self, place: Place, driver_errors: tuple[type[Exception], ...]) -> None:
        self.place: Place = place
        self._driver_errors = driver_errors

    @abstractmethod
    def hold_snapshot(self) -> None:
        """Begins a read-only transaction, in which all later queries see the database as it was at one moment."""

    @abstractmethod
    def tables(self, names: Sequence[str] | None = None) -> dict[str, CatalogTable]:
        """Returns the tables and views by name. Given `names`, it may leave out others if that is quicker."""

    @abstractmethod
    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Runs a query that has a small result."""

    @abstractmethod
    def batches(
        self, table: CatalogTable, columns: Sequence[CatalogColumn], where: str = EVERY_ROW, limit: int | None = None
    ) -> Batches:
        """Streams rows in batches of about `BATCH_BYTES`. Each column has its `type`, or is text that casts to it."""

    def end_snapshot(self) -> bool:
        """Ends the transaction, and returns True, if the connection can then hold another and is worth keeping."""
        return False

    def isolated(self) -> contextlib.AbstractContextManager[None]:
        """Keeps the snapshot usable if a query in the block is refused."""
        return contextlib.nullcontext()

    def with_cell_types(self, table: CatalogTable, where: str) -> Sequence[CatalogColumn]:
        """Returns the columns in the types that an analysis would get. With `types_each_cell`, that takes a scan."""
        return table.columns

    def as_decimal(self, table: CatalogTable, column: CatalogColumn, where: str) -> CatalogColumn | None:
        """For numbers of no fixed size, which are read as text: scans them, and returns the column as decimals.

        The result is None for any other column, and unless a copy would plainly read the text as those decimals.
        """
        return None

    def with_details(self, tables: dict[str, CatalogTable]) -> dict[str, CatalogTable]:
        """Adds the facts that `tables` left out because they cost further queries, such as the keys."""
        return tables

    def references(self) -> Sequence[tuple[Any, ...]]:
        """Lists the foreign keys, with a row for each column, in the key's order.

        A row holds the table, a label that tells its keys apart, the column, and the table and column referred to.
        Tables have the names that `tables` gives them.
        """
        return []

    def interrupt(self) -> None:
        """Ends the query that another thread waits for, and all later ones. By default, they run to their end."""

    def end_query(self) -> None:
        """Ends the query that another thread waits for, if there is one. Close the reader afterwards."""
        self.interrupt()

    def clock(self) -> int:
        """Returns the database's time, in microseconds since 1970. By default that is this machine's."""
        return time.time_ns() // 1_000

    def survey(self, table: CatalogTable, where: str, earlier: TypeSurvey | None) -> TypeSurvey:
        """Finds out which types the values need, where the catalog cannot tell. `where` picks the rows that are new.

        By default, only a first survey makes a column text, so that one odd value does not change the type of a copy.
        """
        if earlier:
            return {"texts": earlier["texts"]}
        misfits = {column.name: column.misfit for column in table.columns if column.misfit}
        if not misfits:
            return {"texts": []}
        [found] = self.rows(self.dialect.select(misfits.values(), table.sql))
        return {"texts": sorted(name for name, has_misfit in zip(misfits, found, strict=True) if has_misfit)}

    def typed(self, table: AnyTable, survey: TypeSurvey) -> AnyTable:
        """Returns the table with the column types that a survey has found. It runs no query."""
        texts = survey["texts"]
        columns = [column.as_text if column.as_text and column.name in texts else column for column in table.columns]
        notes = [f"Column {name!r} is stored as text, since its type cannot hold {MISFITS}." for name in texts]
        return dataclasses.replace(table, columns=columns, notes=[*table.notes, *notes])

    def cause(self, error: Exception) -> str:
        """Words a driver's error as the end of a sentence."""
        return first_line(error)

    def is_refusal(self, error: Exception) -> bool:
        """Whether a driver's error concerns only its own query. If not, the connection is taken to be lost."""
        return False

    @contextlib.contextmanager
    def explained(self, table_name: str = "") -> Iterator[None]:
        """Turns the driver's errors into `ReadError`s that show no password."""
        try:
            yield
        except self._driver_errors as error:
            cause = self.cause(error)
            if isinstance(self.place, DatabaseUrl):
                cause = self.place.scrubbed(cause, table_name)
            if self.is_refusal(error):
                message = f"The database refused: {cause}. Mend that, and run again."
                raise RefusedError(message, cause, getattr(error, "sqlstate", None)) from None
            raise ReadError(f"Reading {self.place} failed: {cause}. Run again once that is mended.", cause) from None


def interruptibly(call: Callable[[], Result], cancel: Callable[[], None]) -> Result:
    """Calls a driver so that Ctrl-C and SIGTERM can end the wait.

    Python handles no signal while the main thread is inside a driver, so another thread makes the call. If a signal's
    handler ends the main thread's wait, `cancel` must make the call return.
    """
    if threading.current_thread() is not threading.main_thread():
        return call()
    with ThreadPoolExecutor(1) as caller:
        outcome = caller.submit(call)
        try:
            return outcome.result()
        finally:
            while not outcome.done():  # a cancel that comes before its statement has no effect
                cancel()
                wait([outcome], 0.2)
