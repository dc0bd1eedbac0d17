"""Table groups, and schedules that follow another run."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("schedules", sa.Column("after", sa.Text))
    op.create_table(
        "groups",
        sa.Column("name", NAME, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("file_name", sa.Text, nullable=False),
        sa.Column("files", sa.JSON, nullable=False),
        sa.Column("is_local", sa.Boolean, nullable=False),
        sa.Column("target", sa.Text),
        sa.Column("created", MOMENT, nullable=False),
        sa.Column("updated", MOMENT, nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("uses", sa.JSON, nullable=False),
        sa.Column("tables", sa.JSON, nullable=False),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("notify", sa.JSON, nullable=False),
        sa.Column("overdue_seconds", sa.Double),
        sa.Column("last_run", ID),
        sa.Column("as_of", MOMENT),
        sa.Column("rows", sa.BigInteger),
        sa.Column("waiting_rows", sa.BigInteger, nullable=False),
        sa.Column("is_overdue_told", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_groups"),
    )
    op.create_table(
        "group_schedules",
        sa.Column("job", NAME, nullable=False),
        sa.Column("cron", sa.Text, nullable=False),
        sa.Column("after", sa.Text),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("user", sa.Text, nullable=False),
        sa.Column("is_local", sa.Boolean, nullable=False),
        sa.Column("notify", sa.JSON, nullable=False),
        sa.Column("next", MOMENT),
        sa.Column("stopped", sa.Text),
        sa.Column("group", NAME, nullable=False),
        sa.Column("step", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("job", name="pk_group_schedules"),
        sa.ForeignKeyConstraint(["group"], ["groups.name"], name="fk_group_schedules_group", ondelete="CASCADE"),
    )
    op.create_table(
        "group_runs",
        sa.Column("run", ID, nullable=False),
        sa.Column("group", NAME, nullable=False),
        sa.Column("writes", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("run", name="pk_group_runs"),
        sa.ForeignKeyConstraint(["run"], ["runs.id"], name="fk_group_runs_run", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["group"], ["groups.name"], name="fk_group_runs_group", ondelete="CASCADE"),
    )
    op.create_index("ix_group_runs_group_run", "group_runs", ["group", "run"])
