"""Views are answers that need users' data. A run works each out, and is deleted once its result is taken."""

import hashlib
import json
import pkgutil
from dataclasses import replace
from datetime import timedelta
from typing import Any, ClassVar

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.model import Caller, ConflictError
from assay.workspace.runs import queue
from assay.workspace.runs.kinds import Repeat, Request
from assay.workspace.runs.model import ViewAnswer
from assay.workspace.runs.orders import RunContext, RunOutcome
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.runs import runs, views

PATIENCE = timedelta(seconds=90)
"""A view for which nobody has asked this long is given up. Browsers let a hidden tab ask once a minute."""
KEPT = timedelta(minutes=10)
MOST_VIEWS = 100
_EXTENDED_AFTER = PATIENCE / 10
"""A page asks several times a second, and most of those requests then write nothing."""
_WAITING = "Waiting for a worker"


class ViewRequest(Request):
    """The request of a view. Its runner also takes a `ReadContext`, and returns the answer as JSON."""

    kind = "view"
    may_use_cluster = False  # someone is waiting
    shares_result = False  # it holds rows of users' data
    stages: ClassVar[int] = 1
    """How many stages of progress its runner reports."""

    @property
    def run_name(self) -> str:
        return "A view in the console"

    def renewed(self, repeat: Repeat) -> Request:
        raise ConflictError("That run only fetches what a page shows. Open that page again.")

    def carry_out(self, run: RunContext) -> RunOutcome:
        from assay.api.context import read_context

        run.meter.expect(1, self.stages)
        with read_context(run.reading) as context:
            return RunOutcome("succeeded", result=pkgutil.resolve_name(self.runner)(self, run, context))

    @classmethod
    def after_end(cls, connection: sa.Connection, run: Any, outcome: RunOutcome) -> None:
        connection.execute(views.update().filter_by(run=run.id).values(result=outcome.result))


def ask(database: Database, caller: Caller, request: ViewRequest, *, keep: bool = False) -> ViewAnswer:
    """Starts the view's run, or says how far it is. A failure is raised once, and a result given once unless kept."""
    digest = hashlib.sha256(json.dumps([caller.name, request.action, request.to_json()]).encode()).hexdigest()
    this = views.c.digest == digest
    state = sa.select(views, *runs.c["status", "stage", "progress", "error"]).outerjoin(runs, runs.c.id == views.c.run)
    with database.read() as connection:
        view = connection.execute(state.where(this)).first()
        now = clock(connection)
    if view and view.status is None and view.result is not None and view.ends > now:
        return ViewAnswer("", 100, view.result)
    if view is None or view.status is None:
        _start(database, caller, request, digest)
        return ViewAnswer(_WAITING, 0)
    if view.status in ("queued", "running"):
        if view.ends - now < PATIENCE - _EXTENDED_AFTER:
            with database.transaction() as connection:
                connection.execute(views.update().where(this).values(ends=now + PATIENCE))
        return ViewAnswer(view.stage or ("Reading" if view.status == "running" else _WAITING), view.progress)
    with database.transaction(exclusive=True) as connection:
        if is_taken := connection.execute(runs.delete().filter_by(id=view.run)).rowcount:
            kept = views.update().values(ends=now + KEPT) if keep and view.result else views.delete()
            connection.execute(kept.where(this))
    if is_taken and view.result is None:
        raise AssayError(view.error or "It was cancelled.")
    return ViewAnswer("", 100, view.result)


def _start(database: Database, caller: Caller, request: ViewRequest, digest: str) -> None:
    with database.transaction(exclusive=True) as connection:
        _sweep(connection)
        lost = views.c.result.is_(None) & ~sa.exists().where(runs.c.id == views.c.run)
        connection.execute(views.delete().where(views.c.digest == digest, lost))
        if not connection.scalar(sa.select(views.c.digest).filter_by(digest=digest)):
            (run,) = queue.submit(connection, [request], replace(caller, is_local=False))  # so that a worker takes it
            connection.execute(views.insert().values(digest=digest, run=run.id, ends=run.submitted + PATIENCE))


def sweep(database: Database) -> None:
    """Deletes the views that nobody waits for, and the results that have been kept long enough."""
    with database.read() as connection:  # an idle server takes no lock
        if not connection.scalar(sa.select(views.c.digest).where(views.c.ends <= clock(connection)).limit(1)):
            return
    with database.transaction(exclusive=True) as connection:
        _sweep(connection)


def _sweep(connection: sa.Connection) -> None:
    """Their runs are deleted too. A worker ends the process of a run that is no longer there."""
    newest = sa.select(views.c.run).order_by(views.c.run.desc()).limit(MOST_VIEWS - 1).correlate(None)
    old = views.delete().where((views.c.ends <= clock(connection)) | views.c.run.not_in(newest))
    connection.execute(runs.delete().where(runs.c.id.in_(connection.scalars(old.returning(views.c.run)).all())))
