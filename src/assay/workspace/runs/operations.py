"""Watching, cancelling and repeating runs of any kind. Each area submits its own."""

import time
from typing import Any, get_args

import sqlalchemy as sa

from assay.errors import unknown_name
from assay.workspace.area import Area, page
from assay.workspace.declarations import LARGEST_PAGE, PAGE
from assay.workspace.model import ConflictError, NotFoundError
from assay.workspace.runs import mail, queue
from assay.workspace.runs.kinds import Repeat, request_class, request_of
from assay.workspace.runs.model import LogLine, Run, RunStatus
from assay.workspace.runs.orders import RunOutcome
from assay.workspace.runs.queue import CANCELLING, PUBLISHING, SHOWN, UNENDED, as_run
from assay.workspace.store.schema.runs import run_logs, run_results, runs

_CANCEL_SECONDS = 1.5
"""How long a worker has to end a run that was cancelled, before the caller ends it."""
_LOOK_SECONDS = 0.05


class RunOperations(Area):
    def list_runs(
        self,
        status: RunStatus | None = None,
        name: str | None = None,
        before: int | None = None,
        limit: int = PAGE,
        project: str | None = None,
        passed: bool | None = None,
    ) -> list[Run]:
        if status not in (None, *get_args(RunStatus)):
            raise unknown_name("status", str(status), get_args(RunStatus))
        self._reap()
        filters = {"status": status, "name": name, "project": project, "passed": passed}
        wanted = {key: value for key, value in filters.items() if value is not None}
        query = SHOWN.select_from(runs).filter_by(**wanted).where(runs.c.kind != "view")
        if before is not None:
            query = query.where(runs.c.id < before)
        with self.database.read() as connection:
            return list(map(as_run, connection.execute(query.order_by(runs.c.id.desc()).limit(limit))))

    def get_run(self, id: int) -> Run:
        self._reap()
        return self._as_stored(id)

    def can_email(self) -> bool:
        return mail.settings() is not None

    def run_log(self, id: int, after: int = 0, limit: int = LARGEST_PAGE) -> list[LogLine]:
        self.get_run(id)
        return self._all(LogLine, page(run_logs, "id", after, limit).filter_by(run=id))

    def run_result(self, id: int) -> dict[str, Any]:
        run = self.get_run(id)
        with self.database.read() as connection:
            result: dict[str, Any] | None = connection.scalar(sa.select(run_results.c.result).filter_by(run=id))
        if result is not None:
            return result
        if run.status == "succeeded":
            raise ConflictError(f"The result of run {id} was cleared for its age. Its tables' history stays.")
        raise ConflictError(f"Run {id} has no result: its status is {run.status}. {run.error or ''}".strip())

    def run_report(self, id: int) -> str:
        from assay.workspace.runs.stored_secrets import without_stored_secrets

        # `run_result` passes the service's guard, so a viewer's page has no whole rows and no paths.
        result = without_stored_secrets(self.run_result(id))
        run = self.get_run(id)
        page = request_class(run.kind, run.action).report(run.kind, result)
        return page.encode(errors="backslashreplace").decode()  # a file's name may hold bytes that are not UTF-8

    def cancel_run(self, id: int) -> Run:
        """A running run is ended by its worker, once its leftovers are gone; or here, if the worker is silent."""
        this = runs.c.id == id
        with self.database.transaction() as connection:
            ask = runs.update().where(this, UNENDED, runs.c.closing.is_distinct_from(PUBLISHING))
            if is_asked := connection.execute(ask.values(closing=CANCELLING)).rowcount:
                queue.log(connection, id, [f"{self.caller.name} asked to cancel it."])
                queue.end(connection, this & (runs.c.status == "queued"), RunOutcome("cancelled"))
        deadline = time.monotonic() + _CANCEL_SECONDS
        while is_asked and self._as_stored(id).status == "running":
            if time.monotonic() > deadline:
                with self.database.transaction() as connection:
                    queue.end(connection, this, RunOutcome("cancelled"))
            time.sleep(_LOOK_SECONDS)
        run = self._as_stored(id)
        if run.status == "cancelled":
            return run
        state = "is already publishing its output" if run.status == "running" else f"has already {run.status}"
        raise ConflictError(f"Run {id} {state}, so it is too late to cancel it.")

    def repeat_run(self, id: int) -> Run:
        with self._changing() as connection:
            run = stored_run(connection, id)
            repeat = Repeat(connection, self.database.home, self.caller, has_succeeded=run.status == "succeeded")
            request = request_of(run).renewed(repeat)
            is_confined = run.request["is_confined"]
            return queue.submit(connection, [request], self.caller, is_confined=is_confined, notify=run.notify)[0]

    def _reap(self) -> None:
        """Ends the runs of dead workers. A server has a worker to do that, while a command may have none left."""
        if self.caller.is_local:
            queue.reap(self.database)

    def _as_stored(self, id: int) -> Run:
        with self.database.read() as connection:
            return as_run(stored_run(connection, id, SHOWN))


def stored_run(connection: sa.Connection, id: int, query: Any = None) -> Any:
    """Returns a run's row: all of it, or the columns that `query` selects."""
    if row := connection.execute((runs.select() if query is None else query).filter_by(id=id)).first():
        return row
    raise NotFoundError(f"There is no run {id}. See `assay runs list`.")
