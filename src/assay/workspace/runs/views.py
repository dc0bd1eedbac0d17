"""Answers that need users' data. A run works each out, and is deleted as soon as its result is taken."""

import dataclasses
import hashlib
import json
from datetime import timedelta

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.model import Caller
from assay.workspace.runs import queue
from assay.workspace.runs.model import View
from assay.workspace.runs.orders import Errand
from assay.workspace.runs.requests import run_row
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.runs import runs, views

PATIENCE = timedelta(seconds=90)
"""A view for which nobody has asked this long is given up. Browsers let a hidden tab ask once a minute."""
KEPT = timedelta(minutes=10)
MOST_VIEWS = 100


def ask(database: Database, caller: Caller, errand: Errand, *, keep: bool = False) -> View:
    """Starts the errand, or says how far it is. A failure is raised once, and a result given once unless it is kept."""
    digest = hashlib.sha256(json.dumps([caller.name, dataclasses.asdict(errand)]).encode()).hexdigest()
    this = views.c.digest == digest
    state = sa.select(views, *runs.c["status", "stage", "progress", "error"]).outerjoin(runs, runs.c.id == views.c.run)
    with database.read() as connection:
        view, now = connection.execute(state.where(this)).first(), clock(connection)
    if view and view.status is None and view.result is not None and view.ends > now:
        return View("", 100, view.result)
    if view is None or view.status is None:
        _start(database, caller, errand, digest)
        return View("Waiting for a worker", 0)
    if view.status in ("queued", "running"):
        if view.ends - now < 0.9 * PATIENCE:
            with database.transaction() as connection:
                connection.execute(views.update().where(this).values(ends=now + PATIENCE))
        return View(view.stage or ("Reading" if view.status == "running" else "Waiting for a worker"), view.progress)
    with database.transaction(exclusive=True) as connection:
        if is_taken := connection.execute(runs.delete().filter_by(id=view.run)).rowcount:
            kept = views.update().values(ends=now + KEPT) if keep and view.result else views.delete()
            connection.execute(kept.where(this))
    if is_taken and view.result is None:
        raise AssayError(view.error or "It was cancelled.")
    return View("", 100, view.result)


def _start(database: Database, caller: Caller, errand: Errand, digest: str) -> None:
    with database.transaction(exclusive=True) as connection:
        _sweep(connection)
        lost = views.c.result.is_(None) & ~sa.exists().where(runs.c.id == views.c.run)
        connection.execute(views.delete().where(views.c.digest == digest, lost))
        if not connection.scalar(sa.select(views.c.digest).filter_by(digest=digest)):
            row = run_row("A view in the console", errand, caller.name, is_confined=True)
            (run,) = queue.enqueue(connection, [row], is_local=False)
            connection.execute(views.insert().values(digest=digest, run=run.id, ends=run.submitted + PATIENCE))


def sweep(database: Database) -> None:
    with database.read() as connection:  # an idle server takes no lock
        if not connection.scalar(sa.select(views.c.digest).where(views.c.ends <= clock(connection)).limit(1)):
            return
    with database.transaction(exclusive=True) as connection:
        _sweep(connection)


def _sweep(connection: sa.Connection) -> None:
    """A worker ends the process of a run that is no longer there."""
    newest = sa.select(views.c.run).order_by(views.c.run.desc()).limit(MOST_VIEWS - 1).correlate(None)
    old = views.delete().where((views.c.ends <= clock(connection)) | views.c.run.not_in(newest))
    connection.execute(runs.delete().where(runs.c.id.in_(connection.scalars(old.returning(views.c.run)).all())))
