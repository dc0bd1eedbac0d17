"""Seals the keys of `mask` steps in stored jobs and runs, and takes them out of the audit log. It also makes
each uploaded file that is in use a version, so that a job which writes over it cannot lose it. No table changes.

Nobody is shown a key afterwards, so to seal it with the wrong secret would lose it. The step waits for the right one.
"""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import op

from assay.errors import AssayError
from assay.workspace.migrations import PostponedError

revision = "0004"
down_revision = "0003"

JOBS = sa.table("jobs", sa.column("name"), sa.column("text"), sa.column("options", sa.JSON))
RUNS = sa.table("runs", sa.column("id"), sa.column("kind"), sa.column("request", sa.JSON))
AUDIT = sa.table("audit", sa.column("id"), sa.column("entity"), sa.column("changes", sa.JSON))
SOURCES = sa.table("sources", sa.column("name"), sa.column("location"), sa.column("sealed_url"))


def upgrade() -> None:
    home = op.get_context().opts["home"]
    _keep_uploads()
    jobs = _with_masks(JOBS, JOBS.c.text)
    runs = _with_masks(RUNS, RUNS.c.request, RUNS.c.kind.in_(["job", "view"]))
    entries = _with_masks(AUDIT, AUDIT.c.changes, AUDIT.c.entity.like("job:%"))
    try:
        if any(map(_holds_keys, jobs)):
            _check_secret(home)
    except AssayError as error:
        raise PostponedError(f"The keys of `mask` steps are still stored unencrypted. {error}") from None
    _update(JOBS, jobs, lambda job: _sealed_job(home, job))
    _update(RUNS, runs, lambda run: {"request": {**run.request, "work": _sealed_work(home, run)}})
    _update(AUDIT, entries, lambda entry: {"changes": _without_keys(entry.changes)})


def _keep_uploads() -> None:
    """The audit log tells the files that were uploaded from others in that folder. It is safe to do this again."""
    from assay.workspace.viewing.upload_versions import Versions, copy_into
    from assay.workspace.viewing.uploads import UPLOADS, arrival_folder, files_in

    connection = op.get_bind()
    if not (location := connection.scalar(sa.select(SOURCES.c.location).where(SOURCES.c.name == UPLOADS))):
        return
    changes = connection.scalars(sa.select(AUDIT.c.changes).where(AUDIT.c.entity == f"source:{UPLOADS}"))
    uploaded = {(each["file"]["new"] or "").rpartition(", ")[0] for each in changes if "file" in each}
    for name in sorted(uploaded & files_in(folder := Path(location))):
        try:
            versions = Versions(folder, name)
            if not any(version.number for version in versions.listed()):
                with arrival_folder(folder) as aside:
                    versions.add(copy_into(versions.current, Path(aside)))
        except OSError as error:
            logging.getLogger(__name__).warning("Cannot keep a version of %s: %s.", folder / name, error.strerror)


def _with_masks(table: sa.TableClause, text: Any, *conditions: Any) -> list[Any]:
    return list(op.get_bind().execute(table.select().where(*conditions, sa.cast(text, sa.Text).like("%mask%"))))


def _check_secret(home: Path) -> None:
    """Fails unless this process has the secret that the workspace's servers and workers use."""
    from assay.workspace.sealing import KEY_FILE, seal, unseal

    connection = op.get_bind()
    if urls := connection.scalars(sa.select(SOURCES.c.sealed_url).where(SOURCES.c.sealed_url.is_not(None))).all():
        if not any(unseal(home, url) for url in urls):
            raise AssayError(
                f"Restore the {KEY_FILE} or ASSAY_SECRET_KEY that the sources' passwords were stored with, or give "
                "the sources their locations again with `assay source set`."
            )
    elif connection.dialect.name != "sqlite" and not os.environ.get("ASSAY_SECRET_KEY"):
        raise AssayError("Set ASSAY_SECRET_KEY, to the same value on every machine that uses this workspace.")
    else:
        seal(home, "")  # it refuses a secret that is too short


def _update(table: sa.TableClause, rows: list[Any], new_values: Callable[[Any], dict[str, Any]]) -> None:
    for row in rows:
        # One that was sealed with another secret while this step waited must not keep the workspace shut.
        with contextlib.suppress(AssayError):
            values = new_values(row)
            if any(getattr(row, name) != value for name, value in values.items()):
                op.get_bind().execute(table.update().where(table.c[0] == row[0]).values(**values))
                op.get_context().opts["has_removed_secrets"] = True


def _holds_keys(job: Any) -> bool:
    from assay.workspace.job_keys import without_keys

    return bool(without_keys(job.text) != job.text)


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
