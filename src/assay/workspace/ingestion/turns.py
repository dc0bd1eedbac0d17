"""Of a group's runs that write, one goes at a time."""

from typing import Any

import sqlalchemy as sa

from assay.workspace.ingestion.schema import group_runs
from assay.workspace.schema import runs

KIND = "ingest"
"""Of this area's runs."""
_OTHER = runs.alias("other")


def _group_written_by(run: Any) -> sa.ScalarSelect[str]:
    """Looked up from the run, so that no query walks a group's whole past."""
    link = group_runs.alias()
    return sa.select(link.c.group).where(link.c.run == run.c.id, link.c.writes).correlate(run).scalar_subquery()


def unended_of(group: sa.ColumnElement[str] | str) -> sa.Select[int]:
    is_unended = _OTHER.c.status.in_(["queued", "running"]) & (_OTHER.c.kind == KIND)
    return sa.select(_OTHER.c.id).where(is_unended, _group_written_by(_OTHER) == group).correlate_except(_OTHER)


# A local run passes those that wait for a worker, since there may be none.
_IS_EARLIER = (_OTHER.c.id < runs.c.id) & (_OTHER.c.is_local | ~runs.c.is_local)
AHEAD = (
    unended_of(_group_written_by(runs))
    .where(runs.c.kind == KIND, (_OTHER.c.status == "running") | _IS_EARLIER)
    .limit(1)
    .scalar_subquery()
)
"""In a query on `runs`: a run that this queued one must wait for, or null."""
