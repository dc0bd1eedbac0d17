"""Opens a workspace, and brings what an earlier release stored up to date.

Migrations change the tables. The steps here follow them, and do what needs the workspace's secret or its files. A step
that cannot finish stays in `pending_upgrades` and is tried again at the next opening. The workspace works meanwhile.
"""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.store.database import Database, connect_database, is_migration_due
from assay.workspace.store.schema.access import audit, pending_upgrades
from assay.workspace.store.schema.runs import jobs, runs
from assay.workspace.store.schema.tables import sources

_log = logging.getLogger(__name__)


def open_database(home: Path | None = None, url: str | None = None) -> Database:
    """Opens the workspace at `home` and `url`, or else the one that the environment names. Makes or upgrades it."""
    database = connect_database(home, url)
    with database.read() as connection:
        if not is_migration_due(connection) and not connection.scalar(pending_upgrades.select()):
            return database
    from assay.workspace.migrations import migrate

    has_removed_secrets = False
    with database.transaction(exclusive=True) as connection:
        if is_migration_due(connection):  # another process may have been quicker
            migrate(connection)
        for name in connection.scalars(pending_upgrades.select()).all():
            try:
                has_removed_secrets |= _STEPS[name](connection, database.home)
            except AssayError as reason:
                _log.warning("%s", reason)
            else:
                connection.execute(pending_upgrades.delete().filter_by(name=name))
    if has_removed_secrets:
        database.erase_deleted_rows()
    return database


def _keep_uploads(connection: sa.Connection, home: Path) -> bool:
    """Makes each uploaded file that is in use a version, so that a job which writes over it cannot lose it."""
    from assay.workspace.tables.upload_versions import Versions, copy_into
    from assay.workspace.tables.uploads import UPLOADS, arrival_folder, files_in

    if not (location := connection.scalar(sa.select(sources.c.location).filter_by(name=UPLOADS))):
        return False
    # The audit log tells the files that were uploaded from others in that folder.
    changes = connection.scalars(sa.select(audit.c.changes).filter_by(entity=f"source:{UPLOADS}"))
    uploaded = {(each["file"]["new"] or "").rpartition(", ")[0] for each in changes if "file" in each}
    for name in sorted(uploaded & files_in(folder := Path(location))):
        try:
            versions = Versions(folder, name)
            if not any(version.number for version in versions.listed()):
                with arrival_folder(folder) as aside:
                    versions.add(copy_into(versions.current, Path(aside)))
        except OSError as error:
            _log.warning("Cannot keep a version of %s: %s.", folder / name, error.strerror)
    return False


def _seal_keys(connection: sa.Connection, home: Path) -> bool:
    """Seals the keys of `mask` steps in stored jobs and runs, and takes them out of the audit log.

    Nobody is shown a key afterwards, so to seal it with the wrong secret would lose it. It waits for the right one.
    """
    from assay.documents import parse_document
    from assay.workspace.jobs.keys import sealed, sealed_text, without_keys
    from assay.workspace.jobs.kinds import JobRequest

    def with_masks(table: sa.Table, column: str, *conditions: Any) -> list[Any]:
        mentions_mask = sa.cast(table.c[column], sa.Text).like("%mask%")
        return list(connection.execute(table.select().where(mentions_mask, *conditions)))

    def sealed_job(job: Any) -> dict[str, Any]:
        text = sealed_text(home, job.text)
        return {"text": text, "options": dict(parse_document(text.encode(), Path(job.name)).root.get("options", {}))}

    def sealed_run(run: Any) -> dict[str, Any]:
        request = JobRequest.from_json(run.request["work"])
        return {"request": {**run.request, "work": dataclasses.asdict(sealed(home, request))}}

    def entry_without_keys(entry: Any) -> dict[str, Any]:
        if "text" not in entry.changes:
            return {}
        texts = {side: text and without_keys(text) for side, text in entry.changes["text"].items()}
        return {"changes": {**entry.changes, "text": texts}}

    stored_jobs = with_masks(jobs, "text")
    if any(without_keys(job.text) != job.text for job in stored_jobs):
        try:
            _check_secret(connection, home)
        except AssayError as error:
            raise AssayError(f"The keys of `mask` steps are still stored unencrypted. {error}") from None
    changed = _update(connection, jobs, stored_jobs, sealed_job)
    changed += _update(connection, runs, with_masks(runs, "request", runs.c.kind == "job"), sealed_run)
    changed += _update(
        connection, audit, with_masks(audit, "changes", audit.c.entity.like("job:%")), entry_without_keys
    )
    return changed > 0


def _check_secret(connection: sa.Connection, home: Path) -> None:
    """Fails unless this process has the secret that the workspace's servers and workers use."""
    from assay.workspace.store.encryption import KEY_FILE, seal, unseal

    if urls := connection.scalars(sa.select(sources.c.sealed_url).where(sources.c.sealed_url.is_not(None))).all():
        if not any(unseal(home, url) for url in urls):
            raise AssayError(
                f"Restore the {KEY_FILE} or ASSAY_SECRET_KEY that the sources' passwords were stored with, or give "
                "the sources their locations again with `assay source set`."
            )
    elif connection.dialect.name != "sqlite" and not os.environ.get("ASSAY_SECRET_KEY"):
        raise AssayError("Set ASSAY_SECRET_KEY, to the same value on every machine that uses this workspace.")
    else:
        seal(home, "")  # it refuses a secret that is too short


def _update(
    connection: sa.Connection, table: sa.Table, rows: list[Any], new_values: Callable[[Any], dict[str, Any]]
) -> int:
    """Gives each row its new values, and returns how many of them changed."""
    changed = 0
    for row in rows:
        # A row that was sealed with another secret while the step waited must not keep the others unsealed.
        with contextlib.suppress(AssayError):
            values = new_values(row)
            if any(getattr(row, name) != value for name, value in values.items()):
                connection.execute(table.update().where(table.c[0] == row[0]).values(**values))
                changed += 1
    return changed


_STEPS: dict[str, Callable[[sa.Connection, Path], bool]] = {"keep_uploads": _keep_uploads, "seal_keys": _seal_keys}
"""Each returns whether it removed a secret that was stored unencrypted."""
