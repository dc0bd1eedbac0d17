"""Submitting, watching and cancelling runs."""

import dataclasses
import time
from typing import Any, get_args

import sqlalchemy as sa

from assay.errors import AssayError, unknown_name
from assay.runs import Records
from assay.workspace.area import Area, as_model, named, page
from assay.workspace.declaring import LARGEST_PAGE, PAGE
from assay.workspace.model import ConflictError, NotFoundError
from assay.workspace.runs import mail, queue
from assay.workspace.runs.model import LogLine, Run, RunStatus
from assay.workspace.runs.orders import Outcome
from assay.workspace.runs.queue import CANCELLING, PUBLISHING, UNENDED
from assay.workspace.runs.requests import bounds_of, job_order, run_row, sealed_work, stored_task
from assay.workspace.store.schema.runs import jobs, run_logs, run_results, runs
from assay.workspace.store.schema.tables import definitions, project_tables, projects
from assay.workspace.tables.model import TableRef, Task, TaskKind

MOST_TASKS = 10_000
_CANCEL_SECONDS = 1.5
SHOWN = sa.select(*(runs.c[field.name] for field in dataclasses.fields(Run)))


class RunOperations(Area):
    """A local caller's runs wait for `worker.run_here`. No other worker takes them."""

    def submit_job(
        self,
        job: str,
        options: dict[str, str] | None = None,
        overrides: dict[str, dict[str, Any]] | None = None,
        notify: list[str] | None = None,
    ) -> Run:
        from assay.workspace.jobs.runs import validate_job

        addresses = mail.recipients(notify)
        with self.database.read() as connection:
            stored = named(connection, jobs, job)
        order, is_confined = job_order(stored, options, overrides), not (self.caller.is_local and stored.is_local)
        validate_job(order, bounds_of(self.database) if is_confined else None)
        work = sealed_work(self.database.home, order)
        return self._enqueue([run_row(job, work, self.caller.name, is_confined=is_confined, notify=addresses)])[0]

    def submit_tasks(self, project: str, tasks: list[Task]) -> list[Run]:
        from assay.workspace.tables.task_options import settled, uses_stored_rules

        if not 1 <= len(tasks) <= MOST_TASKS:
            raise AssayError(f"Submit from 1 to {MOST_TASKS:,} tasks at a time.")
        with self.database.read() as connection:
            named(connection, projects, project)
            query = sa.select(project_tables).filter_by(project=project)
            asked = [ref for task in tasks for ref in task.tables]
            # A batch's many small requests must not each list a large project.
            if len(asked) <= PAGE and not any(map(uses_stored_rules, tasks)):
                query = query.where(project_tables.c.source.in_({ref.source for ref in asked}))
                query = query.where(project_tables.c.table.in_({ref.table for ref in asked}))
            tables = connection.execute(query)
            registered = {TableRef(row.source, row.table) for row in tables}
            of_rules = sa.select(definitions).filter_by(project=project, kind="rules").order_by("name")
            rules = connection.execute(of_rules).all()
        for ref in (ref for ref in asked if ref not in registered):
            raise NotFoundError(
                f"The table {ref.table!r} of the source {ref.source!r} is not registered in the project {project!r}. "
                "Add it with `assay project register`."
            )
        texts, rows = {row.name: row.content["text"] for row in rules}, []
        is_trusted = self.caller.is_local and all(row.is_local for row in rules)
        for task in (settled(task, texts, registered) for task in tasks):
            first, more = task.tables[0], len(task.tables) - 1
            name = f"{project}: {task.kind} {first.source}.{first.table}" + (f" and {more:,} more" if more else "")
            is_confined = not (is_trusted if task.kind == "rules" else self.caller.is_local)
            rows.append(
                run_row(task.name or name, task, self.caller.name, is_confined=is_confined) | {"project": project}
            )
        return self._enqueue(rows)

    def list_runs(
        self,
        status: RunStatus | None = None,
        name: str | None = None,
        before: int | None = None,
        limit: int = PAGE,
        project: str | None = None,
    ) -> list[Run]:
        if status not in (None, *get_args(RunStatus)):
            raise unknown_name("status", str(status), get_args(RunStatus))
        self._reap()
        filters = {"status": status, "name": name, "project": project}
        wanted = {key: value for key, value in filters.items() if value is not None}
        query = SHOWN.select_from(runs).filter_by(**wanted).order_by(runs.c.id.desc()).limit(limit)
        query = query.where(runs.c.kind != "view")
        with self.database.read() as connection:
            return list(map(as_run, connection.execute(query if before is None else query.where(runs.c.id < before))))

    def get_run(self, id: int) -> Run:
        self._reap()
        return self._as_stored(id)

    def can_email(self) -> bool:
        return mail.settings() is not None

    def _reap(self) -> None:
        """A server has a worker to do it. A command may have none left."""
        if self.caller.is_local:
            queue.reap(self.database)

    def _as_stored(self, id: int) -> Run:
        with self.database.read() as connection:
            if row := connection.execute(SHOWN.filter_by(id=id)).first():
                return as_run(row)
        raise NotFoundError(f"There is no run {id}. See `assay runs list`.")

    def get_task(self, id: int) -> Task | None:
        if self.get_run(id).kind not in get_args(TaskKind):
            return None
        with self.database.read() as connection:
            return stored_task(connection.execute(sa.select(runs.c.request).filter_by(id=id)).scalar_one()["work"])

    def run_log(self, id: int, after: int = 0, limit: int = LARGEST_PAGE) -> list[LogLine]:
        self.get_run(id)
        return self._all(LogLine, page(run_logs, "id", after, limit).filter_by(run=id))

    def run_result(self, id: int) -> dict[str, Any]:
        result: dict[str, Any] = self._stored(id, run_results.c.result)
        return result

    def run_report(self, id: int) -> str:
        if self.caller.role != "viewer":
            return str(self._stored(id, run_results.c.report))
        from assay.workspace.runs.stored_results import report_of

        # The stored page holds rows and paths. A viewer's is made from the result as that viewer gets it.
        return report_of(self.get_run(id).kind, self.run_result(id))

    def cancel_run(self, id: int) -> Run:
        """A running run is ended by its worker, once its leftovers are gone; or here, if the worker is silent."""
        this, cancelled = runs.c.id == id, Outcome("cancelled")
        with self.database.transaction() as connection:
            ask = runs.update().where(this, UNENDED, runs.c.closing.is_distinct_from(PUBLISHING))
            if is_asked := connection.execute(ask.values(closing=CANCELLING)).rowcount:
                queue.log(connection, id, [f"{self.caller.name} asked to cancel it."])
                queue.end(connection, this & (runs.c.status == "queued"), cancelled)
        deadline = time.monotonic() + _CANCEL_SECONDS
        while is_asked and self._as_stored(id).status == "running":
            if time.monotonic() > deadline:
                with self.database.transaction() as connection:
                    queue.end(connection, this, cancelled)
            time.sleep(0.05)
        if (run := self._as_stored(id)).status == "cancelled":
            return run
        state = "is already publishing its output" if run.status == "running" else f"has already {run.status}"
        raise ConflictError(f"Run {id} {state}, so it is too late to cancel it.")

    def _enqueue(self, rows: list[dict[str, Any]]) -> list[Run]:
        with self.database.transaction() as connection:
            return list(map(as_run, queue.enqueue(connection, rows, is_local=self.caller.is_local)))

    def _stored(self, id: int, column: sa.Column[Any]) -> Any:
        run = self.get_run(id)
        with self.database.read() as connection:
            if (stored := connection.scalar(sa.select(column).filter_by(run=id))) is None:
                if run.status == "succeeded":
                    raise ConflictError(f"The result of run {id} was cleared for its age. Its tables' history stays.")
                raise ConflictError(f"Run {id} has no result: its status is {run.status}. {run.error or ''}".strip())
        return stored


def as_run(row: sa.Row[Any]) -> Run:
    return dataclasses.replace(as_model(Run, row), records=row.records and Records(**row.records))
