"""Brings a workspace's tables up to date.

Each file in `versions/` is one step, and `schema.REVISION` names the last. Revisions have four digits, so that a newer
workspace can be told from an older one. On SQLite, a step must not rebuild a table that others refer to, as
`batch_alter_table` does: dropping the old one would delete their rows.
"""

from pathlib import Path

import sqlalchemy as sa
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from assay.workspace import schema


def upgrade(connection: sa.Connection) -> None:
    """Works in the caller's transaction, so it happens whole or not at all."""
    scripts = ScriptDirectory(Path(__file__).parent)
    context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
    with Operations.context(context):
        for step in reversed(list(scripts.iterate_revisions(schema.REVISION, context.get_current_revision()))):
            step.module.upgrade()
    context.stamp(scripts, schema.REVISION)
