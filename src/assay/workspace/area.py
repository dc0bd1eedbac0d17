"""The base class and the helpers of the areas that make up `service.Service`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import fields
from typing import Any, TypeVar

import sqlalchemy as sa

from assay.errors import unknown_name
from assay.workspace.model import ROLES, Caller, NotAllowedError, NotFoundError, Role
from assay.workspace.store.database import Database

Model = TypeVar("Model")


class Area:
    """Carries out some operations for one caller. The service checks each operation's least role beforehand."""

    def __init__(self, database: Database, caller: Caller) -> None:
        self.database = database
        self.caller = caller

    def require(self, role: Role, purpose: str) -> None:
        if ROLES.index(self.caller.role) < ROLES.index(role):
            raise NotAllowedError(
                f"It takes the role {role} to {purpose}, and {self.caller.name!r} has the role {self.caller.role}."
            )

    def _changing(self) -> AbstractContextManager[sa.Connection]:
        """Opens the transaction of an audited change. These take turns, so each entry's old values are true."""
        return self.database.transaction(exclusive=True)

    def _all(self, model: Callable[..., Model], query: sa.Select[*tuple[Any, ...]]) -> list[Model]:
        with self.database.read() as connection:
            return [as_model(model, row) for row in connection.execute(query)]


def as_model(model: Callable[..., Model], row: Any, **others: Any) -> Model:
    """Builds a dataclass from those of the row's columns that have the names of its fields, and the `others`."""
    names = [field.name for field in fields(model)]  # type: ignore[arg-type]
    return model(**{name: row._mapping[name] for name in names if name in row._mapping}, **others)


def named(connection: sa.Connection, table: sa.Table, name: str) -> Any:
    """Returns the row of the user, source, project or job with this name, or says which names there are."""
    if row := connection.execute(table.select().where(table.c.name == name)).first():
        return row
    from assay.sources.databases.urls import may_hold_password

    kind = table.name.removesuffix("s")
    if may_hold_password(name):
        raise NotFoundError(f"There is no such {kind}. Give its name, and no URL or password.")
    known = connection.scalars(sa.select(table.c.name).order_by(table.c.name))
    raise NotFoundError(str(unknown_name(kind, name, known)))


def page(table: sa.Table, key: str, after: str | int, limit: int) -> sa.Select[*tuple[Any, ...]]:
    """Selects one page of a list: the rows whose `key` follows `after`, in its order."""
    return table.select().where(table.c[key] > after).order_by(table.c[key]).limit(limit)
