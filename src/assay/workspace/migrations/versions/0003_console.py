"""What the console keeps."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "sessions",
        sa.Column("digest", NAME, nullable=False),
        _part_of("sessions", "user", NAME, "users.name"),
        sa.Column("password_digest", sa.Text, nullable=False),
        sa.Column("ends", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_sessions"),
    )
    op.create_table(
        "invitations",
        sa.Column("digest", NAME, nullable=False),
        sa.Column("ends", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_invitations"),
    )
    op.create_table(
        "table_rules",
        _part_of("table_rules", "source", NAME, "sources.name"),
        sa.Column("table", NAME, nullable=False),
        sa.Column("part", NAME, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("source", "table", "part", name="pk_table_rules"),
    )
    op.create_table(
        "table_runs",
        _part_of("table_runs", "source", NAME, "sources.name"),
        sa.Column("table", NAME, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        _part_of("table_runs", "run", ID, "runs.id"),
        sa.PrimaryKeyConstraint("source", "table", "kind", name="pk_table_runs"),
    )
    op.create_index("ix_table_runs_run", "table_runs", ["run"])
    op.create_table(
        "verdicts",
        _part_of("verdicts", "snapshot", ID, "history.id"),
        sa.Column("findings", sa.Integer, nullable=False),
        sa.Column("rules", sa.Integer, nullable=False),
        sa.Column("failing", sa.JSON, nullable=False),
        sa.Column("drift", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("snapshot", name="pk_verdicts"),
    )
    op.create_table(
        "views",
        sa.Column("digest", NAME, nullable=False),
        sa.Column("run", ID, nullable=False),
        sa.Column("ends", MOMENT, nullable=False),
        sa.Column("result", sa.JSON),
        sa.PrimaryKeyConstraint("digest", name="pk_views"),
    )
    op.create_index("ix_history_run", "history", ["run"], if_not_exists=True)
    op.create_index("ix_history_latest", "history", ["source", "table", "part", "kind", "id", "score"])
    op.create_table(
        "standings",
        sa.Column("source", NAME, nullable=False),
        sa.Column("table", NAME, nullable=False),
        sa.Column("part", NAME, nullable=False),
        sa.Column("last", ID, nullable=False),
        sa.Column("scored", ID, nullable=False),
        sa.Column("rules_only", ID, nullable=False),
        sa.Column("score", sa.Double),
        sa.PrimaryKeyConstraint("source", "table", "part", name="pk_standings"),
    )
    op.execute(
        """INSERT INTO standings SELECT latest.*, history.score FROM (
            SELECT source, "table", coalesce(part, ''), max(id),
                max(CASE WHEN kind = 'check' AND score IS NOT NULL THEN id ELSE 0 END) AS scored,
                max(CASE WHEN kind = 'check' AND score IS NULL THEN id ELSE 0 END)
            FROM history GROUP BY 1, 2, 3
        ) AS latest LEFT JOIN history ON history.id = latest.scored"""
    )


def _part_of(table: str, name: str, kind: Any, owner: str) -> sa.Column[Any]:
    return sa.Column(name, kind, sa.ForeignKey(owner, name=f"fk_{table}_{name}", ondelete="CASCADE"), nullable=False)
