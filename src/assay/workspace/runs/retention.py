"""Each run that ends clears away the old ones of its name, so the workspace shrinks where it grows."""

from datetime import datetime, timedelta

import sqlalchemy as sa

from assay.workspace.store.schema.runs import run_logs, run_results, runs
from assay.workspace.store.schema.tables import history, table_runs

KEPT_FOR = timedelta(days=30)
KEPT_RUNS = 100
"""This many runs of each name are kept, however old they are."""
_IS_CLEARED_WHEN_OLD = runs.c.project.is_(None) | (runs.c.action != "")
"""A project's tasks are kept for good, since IAAdmin reports on them. Its scheduled checks are not."""
_AT_ONCE = 50


def clear_old_runs(connection: sa.Connection, name: str, now: datetime) -> None:
    """Deletes some old runs of this name. One that a table's history refers to loses only its log and result."""
    named = sa.select(runs.c.id).filter_by(name=name).where(_IS_CLEARED_WHEN_OLD)
    latest = named.order_by(runs.c.id.desc()).limit(1)
    if (last := connection.scalar(latest.offset(KEPT_RUNS))) is None:
        return
    # Every run that has ended has a log until it is cleared. Stopping at the last one cleared keeps this quick.
    is_cleared = runs.c.ended.is_not(None) & ~sa.exists().where(run_logs.c.run == runs.c.id)
    cleared = connection.scalar(latest.where(is_cleared)) or 0
    is_shown = sa.exists().where(table_runs.c.run == runs.c.id)
    old = named.where(runs.c.id.between(cleared + 1, last), runs.c.ended < now - KEPT_FOR, ~is_shown)
    if ids := connection.scalars(old.order_by(runs.c.id).limit(_AT_ONCE).with_for_update(skip_locked=True)).all():
        for table in (run_logs, run_results):
            connection.execute(table.delete().where(table.c.run.in_(ids)))
        connection.execute(runs.delete().where(runs.c.id.in_(ids), ~sa.exists().where(history.c.run == runs.c.id)))
