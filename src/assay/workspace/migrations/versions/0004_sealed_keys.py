"""Seals the keys of `mask` steps in stored jobs and runs, and takes them out of the audit log. No table changes."""

import dataclasses
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

JOBS = sa.table("jobs", sa.column("name"), sa.column("text"), sa.column("options", sa.JSON))
RUNS = sa.table("runs", sa.column("id"), sa.column("kind"), sa.column("request", sa.JSON))
AUDIT = sa.table("audit", sa.column("id"), sa.column("entity"), sa.column("changes", sa.JSON))


def upgrade() -> None:
    connection, home = op.get_bind(), op.get_context().opts["home"]
    for job in _with_masks(connection, JOBS, JOBS.c.text, sa.true()):
        _update(connection, JOBS, job, **_sealed_job(home, job))
    for run in _with_masks(connection, RUNS, RUNS.c.request, RUNS.c.kind.in_(["job", "view"])):
        _update(connection, RUNS, run, request={**run.request, "work": _sealed_work(home, run)})
    for entry in _with_masks(connection, AUDIT, AUDIT.c.changes, AUDIT.c.entity.like("job:%")):
        _update(connection, AUDIT, entry, changes=_without_keys(entry.changes))


def _with_masks(connection: sa.Connection, table: sa.TableClause, text: Any, which: Any) -> list[Any]:
    return list(connection.execute(table.select().where(which, sa.cast(text, sa.Text).like("%mask%"))))


def _update(connection: sa.Connection, table: sa.TableClause, row: Any, **values: Any) -> None:
    if any(getattr(row, name) != value for name, value in values.items()):
        connection.execute(table.update().where(table.c[0] == row[0]).values(**values))
        op.get_context().opts["has_removed_secrets"] = True


def _sealed_job(home: Path, job: Any) -> dict[str, Any]:
    from assay.documents import parse_document
    from assay.workspace.job_keys import sealed_text

    text = sealed_text(home, job.text)
    return {"text": text, "options": dict(parse_document(text.encode(), Path(job.name)).root.get("options", {}))}


def _sealed_work(home: Path, run: Any) -> dict[str, Any]:
    from assay.workspace.run_requests import sealed_work, stored_work

    return dataclasses.asdict(sealed_work(home, stored_work(run.kind, run.request["work"])))


def _without_keys(changes: dict[str, Any]) -> dict[str, Any]:
    from assay.workspace.job_keys import without_keys

    if "text" not in changes:
        return changes
    return {**changes, "text": {side: text and without_keys(text) for side, text in changes["text"].items()}}
