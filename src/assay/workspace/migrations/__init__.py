"""Brings a workspace's tables up to date.

Each file in `versions/` is one step, and `schema.REVISION` names the last. Revisions have four digits, so that a newer
workspace can be told from an older one. A step imports nothing of Assay, whose code moves on; work that needs that
code belongs in `upgrades.py`. On SQLite, a step must not rebuild a table that others refer to, as `batch_alter_table`
does: dropping the old one would delete their rows.
"""

from pathlib import Path

import sqlalchemy as sa
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from assay.workspace.store import schema


def migrate(connection: sa.Connection, revision: str = schema.REVISION) -> None:
    """Works in the caller's transaction, so it happens whole or not at all."""
    scripts = ScriptDirectory(Path(__file__).parent)
    is_new = not sa.inspect(connection).has_table(schema.VERSION_TABLE)
    context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE, "is_new": is_new})
    with Operations.context(context):
        for step in reversed(list(scripts.iterate_revisions(revision, context.get_current_revision()))):
            step.module.upgrade()
    context.stamp(scripts, revision)
