"""The column types and helpers that all of the schema is written with."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC, on both databases."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


# Names sort by code point, as in SQLite, whatever the server's locale.
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

# SQLite numbers only an INTEGER key by itself.
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

JSON = sa.JSON(none_as_null=True)

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def key(name: str) -> sa.Column[Any]:
    return sa.Column(name, NAME, primary_key=True)


def required(name: str, kind: Any = sa.Text, default: object = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, default=default)


def part_of(name: str, owner: str, *, primary_key: bool = False) -> sa.Column[Any]:
    """The row goes when its owner does."""
    kind = ID if owner.endswith(".id") else NAME
    return sa.Column(name, kind, sa.ForeignKey(owner, ondelete="CASCADE"), nullable=False, primary_key=primary_key)


def numbered(name: str, *parts: sa.schema.SchemaItem) -> sa.Table:
    """A table whose ids are never used twice."""
    return sa.Table(name, metadata, sa.Column("id", ID, primary_key=True), *parts, sqlite_autoincrement=True)
