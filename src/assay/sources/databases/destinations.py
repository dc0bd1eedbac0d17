"""Writes tables to one database or to several, so that either all take their rows or none does."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from assay import reach
from assay.engine import Engine
from assay.errors import AssayError
from assay.files import already_written, replacing
from assay.sources.databases.connector import Connector
from assay.sources.databases.locations import connector_at
from assay.sources.databases.writer import DatabaseWriter, Write


@dataclass(frozen=True)
class Destination:
    """A database to write to. Two are equal if their writes can share a transaction."""

    shown: str
    connector: Connector[Any] = field(compare=False)

    @classmethod
    def at(cls, target: str | Path) -> Self:
        """`target` is a URL, or the path of a file."""
        connector = connector_at(target)
        if isinstance(path := connector.place, Path):
            if path.is_dir():
                raise AssayError(f"Cannot write {path}: it is a folder.")
            if not path.parent.is_dir():
                raise AssayError(f"Cannot write {path}: there is no folder {path.parent}.")
            connector = dataclasses.replace(connector, place=path.resolve())
        return cls(str(connector.place), connector)

    def check(self, write: Write, engine: Engine) -> None:
        """Raises an error for what is wrong with a write, before its rows are read. It changes nothing."""
        if self.connector.exists():
            with self._opened(self.connector, engine, read_only=True) as writer:
                writer.check(write)

    @contextlib.contextmanager
    def writing(self, writes: Sequence[Write], engine: Engine) -> Iterator[None]:
        """The rows are in place when the block starts, and are committed if it ends without an error."""
        with writes[0].blaming(), contextlib.ExitStack() as stack:
            connector = self.connector
            if not connector.exists():
                aside = stack.enter_context(replacing(connector.place, is_new=True))
                connector = dataclasses.replace(connector, place=aside)
            writer = stack.enter_context(self._opened(connector, engine, read_only=False))
            writer.begin(writes)
            for write in writes:
                with write.blaming(), self._explained(writer):
                    writer.write(write)
            yield
            writer.commit()
        reach.supervisor.note_published(self.shown)

    @contextlib.contextmanager
    def _opened(self, connector: Connector[Any], engine: Engine, *, read_only: bool) -> Iterator[DatabaseWriter[Any]]:
        writer = connector.writer(engine)
        with self._explained(writer), writer.connected(read_only=read_only):
            yield writer

    @contextlib.contextmanager
    def _explained(self, writer: DatabaseWriter[Any]) -> Iterator[None]:
        try:
            yield
        except writer.driver_errors() as error:
            raise AssayError(f"Cannot write to {self.shown}: {writer.cause(error)}.") from None


def publish(writes: Mapping[Destination, Sequence[Write]], engine: Engine) -> None:
    """Writes to each database in a transaction of its own. None commits until all have taken their rows."""
    with contextlib.ExitStack() as stack:
        transactions = {destination: stack.enter_context(contextlib.ExitStack()) for destination in writes}
        for destination, transaction in transactions.items():
            transaction.enter_context(destination.writing(writes[destination], engine))
        reach.supervisor.before_publishing()
        committed: list[str] = []
        for destination, transaction in transactions.items():
            try:
                transaction.close()
            except AssayError as error:
                raise type(error)(f"{error}{already_written(committed)}") from None
            committed.append(destination.shown)
