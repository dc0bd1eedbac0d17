"""The tables of stored jobs, runs and schedules."""

import sqlalchemy as sa

from assay.workspace.store.schema.columns import ID, JSON, Moment, key, metadata, numbered, part_of, required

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
    key("name"),  # a job's, or GROUP/STEP, project:NAME, source:NAME or run:ID
    required("subject"),  # what it was set for, such as job:NAME or group:NAME
    sa.Column("owner", sa.Text),  # what its request works on; the schedule is removed with that
    required("kind"),
    required("action"),
    required("request", JSON),
    required("run_name"),
    sa.Column("lock", sa.Text),
    required("position", sa.Integer, 0),  # the order in which those that are due together fire
    required("cron"),
    sa.Column("after", sa.Text),  # instead of a cron line: a job, or GROUP/switch
    required("timezone"),
    required("user"),
    required("is_local", sa.Boolean, False),
    required("notify", JSON),
    sa.Column("next", Moment),
    sa.Column("stopped", sa.Text),  # why it can no longer fire
    required("paused", sa.Boolean, False),
)

runs = numbered(
    "runs",
    required("name"),
    required("kind"),
    sa.Column("action", sa.Text, nullable=False, server_default=""),  # with `kind`, it says which request this is
    sa.Column("lock", sa.Text),  # runs that have the same one take turns
    required("status", default="queued"),
    sa.Column("passed", sa.Boolean),
    sa.Column("warnings", JSON),
    required("progress", sa.Integer, 0),
    required("stage", default=""),
    required("user"),
    required("is_local", sa.Boolean, False),
    required("request", JSON),
    sa.Column("notify", JSON),
    sa.Column("project", sa.Text),
    sa.Column("firing", sa.Text),  # a schedule's name and time, so that each fires once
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
    sa.Index(None, "passed", "id"),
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
)

views = sa.Table(
    "views", metadata, key("digest"), required("run", ID), required("ends", Moment), sa.Column("result", JSON)
)
"""A view's result is kept here and not with its run, because it outlasts the run."""
