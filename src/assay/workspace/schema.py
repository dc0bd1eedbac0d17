"""The workspace's tables. A change here needs a migration: see `migrations/`."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

REVISION = "0004"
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


users = sa.Table(
    "users", metadata, key("name"), required("role"), required("password_hash"), required("created", Moment)
)

tokens = numbered(
    "tokens",
    part_of("user", "users.name"),
    required("label"),
    required("digest"),
    required("created", Moment),
    sa.UniqueConstraint("digest"),
)

failed_sign_ins = numbered(
    "failed_sign_ins",
    required("address"),
    required("name_digest"),  # people type passwords into the wrong field
    required("time", Moment),
    sa.Index(None, "address"),
    sa.Index(None, "name_digest"),
    sa.Index(None, "time"),
)

known_addresses = sa.Table("known_addresses", metadata, part_of("user", "users.name", primary_key=True), key("address"))
"""Where each user has signed in from. Strangers' failures elsewhere do not keep them out there."""

sources = sa.Table(
    "sources",
    metadata,
    key("name"),
    required("kind"),
    required("location"),
    sa.Column("sealed_url", sa.Text),  # the whole URL, encrypted, if `location` leaves something out
    required("host"),
    required("description"),
)

projects = sa.Table("projects", metadata, key("name"), required("description"))

project_tables = sa.Table(
    "project_tables",
    metadata,
    part_of("project", "projects.name", primary_key=True),
    part_of("source", "sources.name", primary_key=True),
    key("table"),
)

definitions = sa.Table(
    "definitions",
    metadata,
    part_of("project", "projects.name", primary_key=True),
    key("kind"),
    key("name"),
    required("content", JSON),
    required("is_local", sa.Boolean, False),  # what came through a server stays confined, whoever runs it
)

jobs = sa.Table(
    "jobs",
    metadata,
    key("name"),
    required("text"),
    required("file_name"),  # where a local caller gave a whole path, relative paths start at its folder
    required("files", JSON),  # the text of its rules files, by the names that the job gives them
    required("options", JSON),
    required("is_local", sa.Boolean, False),  # what came through a server stays confined, whoever runs it
    required("updated", Moment),
)

schedules = sa.Table(
    "schedules",
    metadata,
    part_of("job", "jobs.name", primary_key=True),
    required("cron"),
    sa.Column("after", sa.Text),  # instead of a cron line: a job, or GROUP/switch
    required("timezone"),
    required("user"),
    required("is_local", sa.Boolean, False),
    required("notify", JSON),
    sa.Column("next", Moment),
    sa.Column("stopped", sa.Text),
)

runs = numbered(
    "runs",
    required("name"),
    required("kind"),
    required("status", default="queued"),
    required("progress", sa.Integer, 0),
    required("stage", default=""),
    required("user"),
    required("is_local", sa.Boolean, False),
    required("request", JSON),
    sa.Column("notify", JSON),
    sa.Column("project", sa.Text),
    sa.Column("firing", sa.Text),  # a schedule's job and time, so that each fires once
    sa.Column("worker", sa.Text),
    sa.Column("lease_ends", Moment),
    sa.Column("closing", sa.Text),
    required("is_mail_due", sa.Boolean, False),
    required("submitted", Moment),
    sa.Column("started", Moment),
    sa.Column("ended", Moment),
    sa.Column("records", JSON),
    sa.Column("error", sa.Text),
    sa.UniqueConstraint("firing"),
    sa.Index(None, "status", "id"),
    sa.Index(None, "name", "id"),
    sa.Index(None, "status", "is_local", "id"),
    sa.Index(None, "lease_ends"),
    sa.Index(None, "is_mail_due"),
)

run_logs = numbered(
    "run_logs", part_of("run", "runs.id"), required("time", Moment), required("text"), sa.Index(None, "run", "id")
)

run_results = sa.Table(
    "run_results",
    metadata,
    part_of("run", "runs.id", primary_key=True),
    required("result", JSON),
    required("report"),
)

history = numbered(
    "history",
    part_of("run", "runs.id"),
    required("source"),
    required("table"),
    required("time", Moment),
    required("kind"),
    required("rows", sa.BigInteger),
    sa.Column("score", sa.Double),
    required("is_sample", sa.Boolean),
    sa.Column("part", sa.Text),
    required("result", JSON),
    sa.Index(None, "source", "table", "id"),
)

audit = numbered(
    "audit",
    required("time", Moment),
    required("user"),
    required("action"),
    required("entity"),
    required("changes", JSON),
    sa.Index(None, "entity", "id"),
)
