"""Lists the upgrades that need more than the database, such as the workspace's secret or its files."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    name = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    pending = op.create_table(
        "pending_upgrades",
        sa.Column("name", name, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_pending_upgrades"),
    )
    if not op.get_context().opts["is_new"]:
        op.bulk_insert(pending, [{"name": "keep_uploads"}, {"name": "seal_keys"}])
