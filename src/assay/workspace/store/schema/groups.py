"""The tables of table groups."""

import sqlalchemy as sa

from assay.workspace.store.schema.columns import ID, JSON, Moment, key, metadata, part_of, required

groups = sa.Table(
    "groups",
    metadata,
    key("name"),
    required("text"),
    required("file_name"),  # where a local caller gave a whole path, relative paths start at its folder
    required("files", JSON),  # the text of its rules file, by the name that the group gives it
    required("is_local", sa.Boolean, False),  # what came through a server stays confined, whoever runs it
    sa.Column("target", sa.Text),  # as it was resolved and allowed; none for the group's folder in the workspace
    required("created", Moment),
    required("updated", Moment),
    # What the text says, so that lists and chores need not parse it:
    required("description"),
    required("source"),
    required("uses", JSON),  # the registered sources that it reads or writes
    required("tables", JSON),
    required("timezone"),
    required("notify", JSON),
    sa.Column("overdue_seconds", sa.Double),
    # How its last run left it, so that they need not open the target:
    sa.Column("last_run", ID),  # the latest that writes, from when it is queued
    sa.Column("as_of", Moment),
    sa.Column("rows", sa.BigInteger),
    required("waiting_rows", sa.BigInteger, 0),
    required("is_overdue_told", sa.Boolean, False),
)

group_runs = sa.Table(
    "group_runs",
    metadata,
    part_of("run", "runs.id", primary_key=True),
    part_of("group", "groups.name"),
    sa.Index(None, "group", "run"),
)
