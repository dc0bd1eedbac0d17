"""Finds the database that a user names, and writes to several at once."""

import contextlib
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from assay import reach
from assay.engine import Engine
from assay.errors import AssayError
from assay.files import already_written, replacing
from assay.sources.databases.registry import resolve
from assay.sources.databases.session import Session, Write
from assay.sources.databases.urls import DatabaseUrl
from assay.sources.locate import format_of


@dataclass(frozen=True)
class Database:
    """Two are equal if their writes can share a transaction."""

    module: str
    shown: str
    place: DatabaseUrl | Path = field(compare=False)

    @classmethod
    def at(cls, target: str | Path) -> Self:
        """`target` is a URL, or the path of a file."""
        module, place = resolve(target) if isinstance(target, str) else (format_of(target), target)
        if isinstance(place, DatabaseUrl):
            return cls(str(module), place.shown, place)
        if module not in ("sqlite", "duckdb") or place.is_dir():
            raise AssayError(
                "It writes to a database URL, or to a SQLite or DuckDB file such as out.sqlite or out.duckdb."
            )
        if not place.parent.is_dir():
            raise AssayError(f"Cannot write {place}: there is no folder {place.parent}.")
        return cls(module, str(place.resolve()), place.resolve())

    def check(self, write: Write, engine: Engine) -> None:
        """Finds what is wrong with a write before its rows are read. It changes nothing."""
        if not self._is_new:
            with self._session(self.place, engine, read_only=True) as session:
                session.check(write)

    @contextlib.contextmanager
    def writing(self, writes: Sequence[Write], engine: Engine) -> Iterator[None]:
        """The rows are in place when the block starts, and are committed if it ends well."""
        with writes[0].blaming(), contextlib.ExitStack() as stack:
            place = stack.enter_context(replacing(Path(self.shown), is_new=True)) if self._is_new else self.place
            session = stack.enter_context(self._session(place, engine, read_only=False))
            session.begin(writes)
            for write in writes:
                with write.blaming(), self._explained(session):
                    session.write(write, engine)
            yield
            session.commit()
        reach.supervisor.note_published(self.shown)

    @property
    def _is_new(self) -> bool:
        """To SQLite an empty file is a database, which its locks guard."""
        if not isinstance(self.place, Path):
            return False
        return not (self.place.exists() and (self.module == "sqlite" or self.place.stat().st_size))

    @contextlib.contextmanager
    def _session(self, place: DatabaseUrl | Path, engine: Engine, *, read_only: bool) -> Iterator[Session]:
        session: Session = pkgutil.resolve_name(f"assay.sources.databases.{self.module}.writer:Writer")()
        with self._explained(session):
            session.open(place, engine, read_only=read_only)
            with contextlib.closing(session):
                yield session

    @contextlib.contextmanager
    def _explained(self, session: Session) -> Iterator[None]:
        try:
            yield
        except session.errors() as error:
            raise AssayError(f"Cannot write to {self.shown}: {session.cause(error)}.") from None


def publish(writes: Mapping[Database, Sequence[Write]], engine: Engine) -> None:
    """No database commits until all have taken their rows."""
    with contextlib.ExitStack() as stack:
        transactions = {database: stack.enter_context(contextlib.ExitStack()) for database in writes}
        for database, own in writes.items():
            transactions[database].enter_context(database.writing(own, engine))
        reach.supervisor.before_publishing()
        committed: list[str] = []
        for database, transaction in transactions.items():
            try:
                transaction.close()
            except AssayError as error:
                raise type(error)(f"{error}{already_written(committed)}") from None
            committed.append(database.shown)
