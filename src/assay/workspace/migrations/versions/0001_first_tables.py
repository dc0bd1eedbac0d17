"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", ID, nullable=False),
        sa.Column("time", MOMENT, nullable=False),
        sa.Column("user", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("entity", sa.Text, nullable=False),
        sa.Column("changes", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_audit"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audit_entity_id", "audit", ["entity", "id"])
    op.create_table(
        "failed_sign_ins",
        sa.Column("id", ID, nullable=False),
        sa.Column("address", sa.Text, nullable=False),
        sa.Column("name_digest", sa.Text, nullable=False),
        sa.Column("time", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_failed_sign_ins"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_failed_sign_ins_address", "failed_sign_ins", ["address"])
    op.create_index("ix_failed_sign_ins_name_digest", "failed_sign_ins", ["name_digest"])
    op.create_index("ix_failed_sign_ins_time", "failed_sign_ins", ["time"])
    op.create_table(
        "jobs",
        sa.Column("name", NAME, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("file_name", sa.Text, nullable=False),
        sa.Column("files", sa.JSON, nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("is_local", sa.Boolean, nullable=False),
        sa.Column("updated", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_jobs"),
    )
    op.create_table(
        "projects",
        sa.Column("name", NAME, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_projects"),
    )
    op.create_table(
        "runs",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("progress", sa.Integer, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.Column("user", sa.Text, nullable=False),
        sa.Column("is_local", sa.Boolean, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("notify", sa.JSON),
        sa.Column("project", sa.Text),
        sa.Column("firing", sa.Text),
        sa.Column("worker", sa.Text),
        sa.Column("lease_ends", MOMENT),
        sa.Column("closing", sa.Text),
        sa.Column("is_mail_due", sa.Boolean, nullable=False),
        sa.Column("submitted", MOMENT, nullable=False),
        sa.Column("started", MOMENT),
        sa.Column("ended", MOMENT),
        sa.Column("records", sa.JSON),
        sa.Column("error", sa.Text),
        sa.PrimaryKeyConstraint("id", name="pk_runs"),
        sa.UniqueConstraint("firing", name="uq_runs_firing"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_runs_is_mail_due", "runs", ["is_mail_due"])
    op.create_index("ix_runs_lease_ends", "runs", ["lease_ends"])
    op.create_index("ix_runs_name_id", "runs", ["name", "id"])
    op.create_index("ix_runs_status_id", "runs", ["status", "id"])
    op.create_index("ix_runs_status_is_local_id", "runs", ["status", "is_local", "id"])
    op.create_table(
        "sources",
        sa.Column("name", NAME, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("location", sa.Text, nullable=False),
        sa.Column("sealed_url", sa.Text),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_sources"),
    )
    op.create_table(
        "users",
        sa.Column("name", NAME, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("password_hash", sa.Text, nullable=False),
        sa.Column("created", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_users"),
    )
    op.create_table(
        "definitions",
        sa.Column("project", NAME, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("content", sa.JSON, nullable=False),
        sa.Column("is_local", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("project", "kind", "name", name="pk_definitions"),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name="fk_definitions_project", ondelete="CASCADE"),
    )
    op.create_table(
        "history",
        sa.Column("id", ID, nullable=False),
        sa.Column("run", ID, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("table", sa.Text, nullable=False),
        sa.Column("time", MOMENT, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("rows", sa.BigInteger, nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("is_sample", sa.Boolean, nullable=False),
        sa.Column("part", sa.Text),
        sa.Column("result", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_history"),
        sa.ForeignKeyConstraint(["run"], ["runs.id"], name="fk_history_run", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_history_source_table_id", "history", ["source", "table", "id"])
    op.create_table(
        "known_addresses",
        sa.Column("user", NAME, nullable=False),
        sa.Column("address", NAME, nullable=False),
        sa.PrimaryKeyConstraint("user", "address", name="pk_known_addresses"),
        sa.ForeignKeyConstraint(["user"], ["users.name"], name="fk_known_addresses_user", ondelete="CASCADE"),
    )
    op.create_table(
        "project_tables",
        sa.Column("project", NAME, nullable=False),
        sa.Column("source", NAME, nullable=False),
        sa.Column("table", NAME, nullable=False),
        sa.PrimaryKeyConstraint("project", "source", "table", name="pk_project_tables"),
        sa.ForeignKeyConstraint(["project"], ["projects.name"], name="fk_project_tables_project", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["source"], ["sources.name"], name="fk_project_tables_source", ondelete="CASCADE"),
    )
    op.create_table(
        "run_logs",
        sa.Column("id", ID, nullable=False),
        sa.Column("run", ID, nullable=False),
        sa.Column("time", MOMENT, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_run_logs"),
        sa.ForeignKeyConstraint(["run"], ["runs.id"], name="fk_run_logs_run", ondelete="CASCADE"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_run_logs_run_id", "run_logs", ["run", "id"])
    op.create_table(
        "run_results",
        sa.Column("run", ID, nullable=False),
        sa.Column("result", sa.JSON, nullable=False),
        sa.Column("report", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("run", name="pk_run_results"),
        sa.ForeignKeyConstraint(["run"], ["runs.id"], name="fk_run_results_run", ondelete="CASCADE"),
    )
    op.create_table(
        "schedules",
        sa.Column("job", NAME, nullable=False),
        sa.Column("cron", sa.Text, nullable=False),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("user", sa.Text, nullable=False),
        sa.Column("is_local", sa.Boolean, nullable=False),
        sa.Column("notify", sa.JSON, nullable=False),
        sa.Column("next", MOMENT),
        sa.Column("stopped", sa.Text),
        sa.PrimaryKeyConstraint("job", name="pk_schedules"),
        sa.ForeignKeyConstraint(["job"], ["jobs.name"], name="fk_schedules_job", ondelete="CASCADE"),
    )
    op.create_table(
        "tokens",
        sa.Column("id", ID, nullable=False),
        sa.Column("user", NAME, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("created", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.ForeignKeyConstraint(["user"], ["users.name"], name="fk_tokens_user", ondelete="CASCADE"),
        sa.UniqueConstraint("digest", name="uq_tokens_digest"),
        sqlite_autoincrement=True,
    )
