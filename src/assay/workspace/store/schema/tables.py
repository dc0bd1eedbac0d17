"""The tables that describe users' sources, tables and projects, and their history."""

import sqlalchemy as sa

from assay.workspace.store.schema.columns import ID, JSON, Moment, key, metadata, numbered, part_of, required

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

table_rules = sa.Table(
    "table_rules",
    metadata,
    part_of("source", "sources.name", primary_key=True),
    key("table"),
    key("part"),  # empty, unless the file holds several tables
    required("text"),
)

table_runs = sa.Table(
    "table_runs",
    metadata,
    part_of("source", "sources.name", primary_key=True),
    key("table"),
    key("kind"),
    part_of("run", "runs.id"),
    sa.Index(None, "run"),
)
"""A table's latest analysis, and its latest search for keys."""

standings = sa.Table(
    "standings",
    metadata,
    key("source"),
    key("table"),
    key("part"),  # empty, unless the file holds several tables
    required("last", ID),
    required("scored", ID),  # of the checks that sought findings; 0 for none
    required("rules_only", ID),  # of the other checks
    sa.Column("score", sa.Double),
)
"""Each table's latest entries in `history`, so that lists need not walk that."""

verdicts = sa.Table(
    "verdicts",
    metadata,
    part_of("snapshot", "history.id", primary_key=True),
    required("findings", sa.Integer),
    required("rules", sa.Integer),
    required("failing", JSON),
    required("drift", JSON),
)
"""The gist of a check in `history`, noted when it is first needed. Lists would be slow if they read whole results."""

sa.Index(None, history.c.run)
sa.Index("ix_history_latest", *history.c["source", "table", "part", "kind", "id", "score"])
