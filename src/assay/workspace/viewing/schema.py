"""What the console keeps."""

import sqlalchemy as sa

from assay.workspace.schema import ID, JSON, Moment, history, key, metadata, part_of, required

sessions = sa.Table(
    "sessions",
    metadata,
    key("digest"),
    part_of("user", "users.name"),
    required("password_digest"),  # of the user's hash, so that a new password ends the session
    required("ends", Moment),
)

invitations = sa.Table("invitations", metadata, key("digest"), required("ends", Moment))
"""Links that make the first admin."""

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

views = sa.Table(
    "views", metadata, key("digest"), required("run", ID), required("ends", Moment), sa.Column("result", JSON)
)
"""A result is kept here and not with its run, which it outlasts."""

sa.Index(None, history.c.run)
sa.Index("ix_history_latest", *history.c["source", "table", "part", "kind", "id", "score"])
