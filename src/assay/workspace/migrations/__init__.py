"""Brings a workspace's tables up to date.

Each file in `versions/` is one step, and `schema.REVISION` names the last. Revisions have four digits, so that a newer
workspace can be told from an older one. On SQLite, a step must not rebuild a table that others refer to, as
`batch_alter_table` does: dropping the old one would delete their rows.
"""

import contextlib
import logging
from pathlib import Path

import sqlalchemy as sa
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from assay.workspace import schema


class PostponedError(Exception):
    """A step cannot finish yet, and is run again at the next opening. The workspace must work without it."""


def upgrade(connection: sa.Connection, home: Path) -> bool:
    """Works in the caller's transaction, so it happens whole or not at all. Returns whether it removed bare secrets,
    of which SQLite keeps copies in its free pages and its log until the caller runs `erase_old_rows`."""
    scripts = ScriptDirectory(Path(__file__).parent)
    context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE, "home": home})
    reached = schema.REVISION
    with Operations.context(context):
        for step in reversed(list(scripts.iterate_revisions(schema.REVISION, context.get_current_revision()))):
            try:
                step.module.upgrade()
            except PostponedError as reason:
                logging.getLogger(__name__).warning("%s", reason)
                reached = step.module.down_revision
                break
    context.stamp(scripts, reached)
    return "has_removed_secrets" in context.opts


def erase_old_rows(connection: sa.Connection) -> None:
    """Rewrites a SQLite file without what was deleted from it. PostgreSQL's autovacuum sees to its own."""
    if connection.dialect.name == "sqlite":
        with contextlib.suppress(sa.exc.OperationalError):  # a busy or full disk must not keep the workspace shut
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
