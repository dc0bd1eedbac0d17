"""The tables that describe users' sources, tables and projects, and their history."""

import sqlalchemy as sa

from assay.workspace.store.schema.columns import ID, JSON, NAME, Moment, key, metadata, numbered, part_of, required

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

tables = numbered(
    "tables",
    required("source", NAME),  # no foreign key, since a table's history outlasts its source
    required("name", NAME),  # in a folder, the file's path
    required("part", NAME),  # empty, unless the row is for one of several tables in a file
    sa.Column("last", ID),  # its latest entry in `history`; null while it is not to be listed
    sa.Column("score", sa.Double),  # its latest, so that lists can be sorted without reading the history
    sa.Column("baseline", ID),  # its latest profile of all rows and columns, which drift is measured from
    sa.Column("reading", JSON),
    sa.Column("rules", sa.Text),
    sa.UniqueConstraint("source", "name", "part"),
)
"""One row for each table that the workspace knows. A file of several tables also has a row for itself."""

projects = sa.Table("projects", metadata, key("name"), required("description"))

project_tables = sa.Table(
    "project_tables",
    metadata,
    part_of("project", "projects.name", primary_key=True),
    part_of("table", "tables.id", primary_key=True),
    sa.Index(None, "table"),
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

table_runs = sa.Table(
    "table_runs",
    metadata,
    part_of("table", "tables.id", primary_key=True),
    key("kind"),
    part_of("run", "runs.id"),
    sa.Index(None, "run"),
)
"""A table's latest analysis, and its latest search for keys."""

history = numbered(
    "history",
    part_of("table", "tables.id"),
    part_of("run", "runs.id"),
    required("time", Moment),
    required("kind"),
    required("rows", sa.BigInteger),
    sa.Column("score", sa.Double),
    required("is_sample", sa.Boolean),
    sa.Column("verdict", JSON),  # the summary of a check, since lists would be slow if they read whole results
    required("result", JSON),
    sa.Index(None, "run"),
    sa.Index(None, "table", "id"),
    sa.Index(None, "table", "kind", "id"),
)

rule_results = numbered(
    "rule_results",
    part_of("table", "tables.id"),
    # A rule is a project's or a job's, or else the table's own.
    sa.Column("project", NAME, sa.ForeignKey("projects.name", ondelete="CASCADE")),
    sa.Column("job", NAME, sa.ForeignKey("jobs.name", ondelete="CASCADE")),
    required("file"),  # empty for the table's own rules, and for those that came with a task
    required("name"),
    required("snapshot", ID),  # the entry in `history` that holds the whole result
    required("position", sa.Integer),  # among that entry's rules, which its metrics follow
    required("is_sample", sa.Boolean),
    required("status"),
    sa.Column("failed", sa.BigInteger),
    required("checked", sa.BigInteger),
    sa.Index(None, "table"),
    sa.Index(None, "status"),
)
"""The latest result of each rule on each table."""

metrics = sa.Table(
    "metrics",
    metadata,
    part_of("table", "tables.id", primary_key=True),
    # A foreign key would need a second index as large as the table. The run stays as long as its `history` does.
    sa.Column("run", ID, primary_key=True),
    key("column"),  # empty for the whole table
    key("name"),
    required("value", sa.Double),
    sqlite_with_rowid=False,
)
"""The figures of each run. The key starts with the table and the run, so that a run's rows are stored together."""
