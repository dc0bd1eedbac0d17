"""The workspace's tables. A change here needs a migration: see `migrations/`."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

REVISION = "0001"
"""The newest migration."""
VERSION_TABLE = "assay_version"


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC, on both databases."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


# Names sort by code point, as in SQLite, whatever the server's locale.
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
# SQLite numbers only an INTEGER key by itself.
_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_JSON = sa.JSON(none_as_null=True)

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _key(name: str) -> sa.Column[Any]:
    return sa.Column(name, _NAME, primary_key=True)


def _required(name: str, kind: Any = sa.Text, default: object = None) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, default=default)


def _part_of(name: str, owner: str, *, primary_key: bool = False) -> sa.Column[Any]:
    """The row goes when its owner does."""
    kind = _ID if owner.endswith(".id") else _NAME
    return sa.Column(name, kind, sa.ForeignKey(owner, ondelete="CASCADE"), nullable=False, primary_key=primary_key)


def _numbered(name: str, *parts: sa.schema.SchemaItem) -> sa.Table:
    """A table whose ids are never used twice."""
    return sa.Table(name, metadata, sa.Column("id", _ID, primary_key=True), *parts, sqlite_autoincrement=True)


users = sa.Table(
    "users", metadata, _key("name"), _required("role"), _required("password_hash"), _required("created", Moment)
)

tokens = _numbered(
    "tokens",
    _part_of("user", "users.name"),
    _required("label"),
    _required("digest"),
    _required("created", Moment),
    sa.UniqueConstraint("digest"),
)

failed_sign_ins = _numbered(
    "failed_sign_ins",
    _required("address"),
    _required("name_digest"),  # people type passwords into the wrong field
    _required("time", Moment),
    sa.Index(None, "address"),
    sa.Index(None, "name_digest"),
    sa.Index(None, "time"),
)

known_addresses = sa.Table(
    "known_addresses", metadata, _part_of("user", "users.name", primary_key=True), _key("address")
)
"""Where each user has signed in from. Strangers' failures elsewhere do not keep them out there."""

sources = sa.Table(
    "sources",
    metadata,
    _key("name"),
    _required("kind"),
    _required("location"),
    sa.Column("sealed_url", sa.Text),  # the whole URL, encrypted, if `location` leaves something out
    _required("host"),
    _required("description"),
)

projects = sa.Table("projects", metadata, _key("name"), _required("description"))

project_tables = sa.Table(
    "project_tables",
    metadata,
    _part_of("project", "projects.name", primary_key=True),
    _part_of("source", "sources.name", primary_key=True),
    _key("table"),
)

definitions = sa.Table(
    "definitions",
    metadata,
    _part_of("project", "projects.name", primary_key=True),
    _key("kind"),
    _key("name"),
    _required("content", _JSON),
    _required("is_local", sa.Boolean, False),  # what came through a server stays confined, whoever runs it
)

jobs = sa.Table(
    "jobs",
    metadata,
    _key("name"),
    _required("text"),
    _required("file_name"),  # where a local caller gave a whole path, relative paths start at its folder
    _required("files", _JSON),  # the text of its rules files, by the names that the job gives them
    _required("options", _JSON),
    _required("is_local", sa.Boolean, False),  # what came through a server stays confined, whoever runs it
    _required("updated", Moment),
)

schedules = sa.Table(
    "schedules",
    metadata,
    _part_of("job", "jobs.name", primary_key=True),
    _required("cron"),
    _required("timezone"),
    _required("user"),
    _required("is_local", sa.Boolean, False),
    _required("notify", _JSON),
    sa.Column("next", Moment),
    sa.Column("stopped", sa.Text),
)

runs = _numbered(
    "runs",
    _required("name"),
    _required("kind"),
    _required("status", default="queued"),
    _required("progress", sa.Integer, 0),
    _required("stage", default=""),
    _required("user"),
    _required("is_local", sa.Boolean, False),
    _required("request", _JSON),
    sa.Column("notify", _JSON),
    sa.Column("project", sa.Text),
    sa.Column("firing", sa.Text),  # a schedule's job and time, so that each fires once
    sa.Column("worker", sa.Text),
    sa.Column("lease_ends", Moment),
    sa.Column("closing", sa.Text),
    _required("is_mail_due", sa.Boolean, False),
    _required("submitted", Moment),
    sa.Column("started", Moment),
    sa.Column("ended", Moment),
    sa.Column("records", _JSON),
    sa.Column("error", sa.Text),
    sa.UniqueConstraint("firing"),
    sa.Index(None, "status", "id"),
    sa.Index(None, "name", "id"),
    sa.Index(None, "status", "is_local", "id"),
    sa.Index(None, "lease_ends"),
    sa.Index(None, "is_mail_due"),
)

run_logs = _numbered(
    "run_logs", _part_of("run", "runs.id"), _required("time", Moment), _required("text"), sa.Index(None, "run", "id")
)

run_results = sa.Table(
    "run_results",
    metadata,
    _part_of("run", "runs.id", primary_key=True),
    _required("result", _JSON),
    _required("report"),
)

history = _numbered(
    "history",
    _part_of("run", "runs.id"),
    _required("source"),
    _required("table"),
    _required("time", Moment),
    _required("kind"),
    _required("rows", sa.BigInteger),
    sa.Column("score", sa.Double),
    _required("is_sample", sa.Boolean),
    sa.Column("part", sa.Text),
    _required("result", _JSON),
    sa.Index(None, "source", "table", "id"),
)

audit = _numbered(
    "audit",
    _required("time", Moment),
    _required("user"),
    _required("action"),
    _required("entity"),
    _required("changes", _JSON),
    sa.Index(None, "entity", "id"),
)
